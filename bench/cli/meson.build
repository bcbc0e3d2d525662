program_args = []
cuda_module = []
if gpu_dep.found()
  module_folder = get_option('libdir') / 'opcost'
  program_args += '-DOPCOST_MODULE_FOLDER="@0@"'.format('..' / module_folder)
  cuda_module = shared_module(
    'opcost-cuda',
    'cuda_module.cpp',
    dependencies: gpu_dep,
    # It only prepares graphs, whose replays are what is timed.
    override_options: ['optimization=0'],
    install: true,
    install_dir: module_folder,
  )
endif

# Files that share their heaviest headers are compiled together.
groups = {
  'operators': files('operator_choice.cpp', 'cost.cpp', 'measure.cpp', 'devices.cpp')
  + (files_dep.found() ? files('trace.cpp', 'compare.cpp') : []),
  'models': files('calibration.cpp', 'live_run.cpp', 'calibrate.cpp', 'validate.cpp', 'model.cpp'),
  'frame': files('main.cpp', 'backend_choice.cpp', 'bench.cpp'),
}
program_deps = [opcost_dep, cli11_dep, fmt_dep, eigen_dep, files_dep, cpu_dep, dependency('dl')]
program_parts = []
foreach name, sources : groups
  program_parts += static_library(
    name,
    sources,
    cpp_args: program_args,
    dependencies: program_deps,
    override_options: one_unit,
  )
endforeach

program = executable(
  'opcost',
  link_whole: program_parts,
  dependencies: program_deps,
  link_depends: cuda_module,
  # any_op tells types apart by an address, which the module must share.
  export_dynamic: true,
  install: true,
)
