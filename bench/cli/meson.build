subcommands = files('backend_choice.cpp', 'operator_choice.cpp', 'cost.cpp', 'measure.cpp', 'devices.cpp')
subcommands += files('calibration.cpp', 'calibrate.cpp', 'validate.cpp')

program = executable(
  'opcost',
  'main.cpp',
  subcommands,
  dependencies: [opcost_dep, cli11_dep, fmt_dep, eigen_dep, files_dep, cpu_dep, gpu_dep],
  install: true,
)
