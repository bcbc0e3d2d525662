subcommands = files('backend_choice.cpp', 'operator_choice.cpp', 'cost.cpp', 'measure.cpp', 'devices.cpp', 'model.cpp')
subcommands += files('calibration.cpp', 'calibrate.cpp', 'validate.cpp')
if files_dep.found()
  subcommands += files('trace.cpp')
endif

cuda_module = []
program_args = []
if gpu_dep.found()
  module_folder = get_option('libdir') / 'opcost'
  program_args += '-DOPCOST_MODULE_FOLDER="@0@"'.format('..' / module_folder)
  cuda_module = shared_module(
    'opcost-cuda',
    'cuda_module.cpp',
    dependencies: gpu_dep,
    override_options: ['optimization=1'],
    install: true,
    install_dir: module_folder,
  )
endif

program = executable(
  'opcost',
  'main.cpp',
  subcommands,
  cpp_args: program_args,
  dependencies: [opcost_dep, cli11_dep, fmt_dep, eigen_dep, files_dep, cpu_dep, dependency('dl')],
  link_depends: cuda_module,
  # any_op tells types apart by an address, which the module must share.
  export_dynamic: true,
  install: true,
)
