test(
  'package',
  python,
  args: files('test_package.py'),
  env: compiler_env + {'OPCOST_BUILD': meson.project_build_root(), 'OPCOST_PARTS': ' '.join(built_parts)},
  suite: 'package',
  timeout: 600,
)
