test_env = {'OPCOST_SHARED_DIR': meson.project_source_root() / '../shared'}
if not is_disabler(program)
  test_env += {'OPCOST_PROGRAM': program.full_path()}
endif
python = find_program('python3')
compiler_env = {'CXX': ' '.join(cpp.cmd_array())}

built_parts = []
foreach part, dep : {'cpu': cpu_dep, 'files': files_dep, 'gpu': gpu_dep}
  built_parts += dep.found() ? [part] : []
endforeach

# Tests spend far longer in the compiler than running, so they are not optimised.
test_options = one_unit + ['optimization=0']
test_dep = declare_dependency(
  include_directories: '.',
  compile_args: ['-D_GLIBCXX_ASSERTIONS', '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  link_with: static_library(
    'doctest_main',
    'support/main.cpp',
    dependencies: doctest_dep,
    override_options: ['optimization=0'],
  ),
  dependencies: [opcost_dep, doctest_dep, threads_dep],
)

subdir('cpu')
subdir('counting')
subdir('library')
subdir('compile')
subdir('cli')
subdir('gpu')
subdir('model')
subdir('aten')
subdir('package')
subdir('profiler')
subdir('torch')
subdir('trace')
