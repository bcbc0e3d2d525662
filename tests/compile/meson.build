test('messages', python, args: files('test_compile.py'), env: compiler_env, suite: 'compile', timeout: 300)
test('layers', python, args: files('test_layers.py'), suite: 'compile')

if nvcc.found()
  test(
    'cost_of in a kernel',
    nvcc,
    args: [
      ['-std=c++20', '--Werror=all-warnings', '-G', '-c', files('kernel.cu')],
      ['-I', meson.project_source_root() / 'include', '-o', meson.current_build_dir() / 'kernel.o'],
    ],
    suite: 'compile',
    timeout: 300,
  )
endif
