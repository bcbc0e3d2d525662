executable(
  'opcost-refit',
  'main.cpp',
  dependencies: [opcost_dep, files_dep, eigen_dep, precompiled_dep],
  build_by_default: false,
)
