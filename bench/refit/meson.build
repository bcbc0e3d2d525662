executable(
  'opcost-refit',
  'main.cpp',
  dependencies: [opcost_dep, fmt_dep, eigen_dep],
  build_by_default: false,
)
