# A target's own build folder comes first on its include path, so the copies with planted faults
# stand in for the shipped headers in this executable alone.
faults = find_program('faults.py')
gpu_headers = meson.project_source_root() / 'include/opcost/gpu'
planted_headers = custom_target(
  output: 'planted_switch.hpp',
  command: [faults, 'plant', gpu_headers, '@OUTPUT@'],
  depfile: 'planted_switch.hpp.d',
)

planted = executable(
  'test_gpu_planted',
  planted_headers,
  device_tests,
  files('../fake_backend_test.cpp', '../fake_state_test.cpp', '../fake_timers_test.cpp'),
  # No fault is planted in the cuDNN code, so this also tests a build without it.
  dependencies: [test_dep, fake_cuda_without_cudnn_dep],
  override_options: test_options,
)
test('gpu-fake-without-cudnn', planted, suite: 'gpu', timeout: 120)
test('gpu-planted-faults', faults, args: ['hunt', planted], suite: 'gpu', timeout: 120)
