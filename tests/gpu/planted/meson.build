wrap_args = []
foreach line : fs.read('faults.cpp').split('\n')
  if line.startswith('OPCOST_WRAPPED(')
    wrap_args += '-Wl,--wrap=' + line.split('(')[1].split(')')[0]
  endif
endforeach

planted = executable(
  'test_gpu_planted',
  device_tests,
  files('../fake_backend_test.cpp', '../fake_state_test.cpp', '../fake_timers_test.cpp'),
  'faults.cpp',
  link_args: wrap_args,
  # No fault is planted in the cuDNN code, so this also tests a build without it.
  dependencies: [test_dep, fake_cuda_without_cudnn_dep],
  override_options: test_options,
)
test('gpu-fake-without-cudnn', planted, suite: 'gpu', timeout: 120)
test('gpu-planted-faults', find_program('hunt.py'), args: planted, suite: 'gpu', timeout: 120)
