# shellcheck shell=bash
# Shared by bench/run and tests/gpu/run: what a GPU machine without a network needs. The use_*
# functions add Meson options to the array `options`.

packed_headers=(doctest CLI fmt eigen3/{Eigen,unsupported})

# Google Benchmark has a compiled part, which serves any machine with the same processor.
pack_headers() {
  require doctest/doctest.h:doctest-dev CLI/CLI.hpp:libcli11-dev fmt/format.h:libfmt-dev \
    eigen3/Eigen/Core:libeigen3-dev benchmark/benchmark.h:libbenchmark-dev
  mkdir -p "$1"
  cp -rL "${packed_headers[@]/#//usr/include/}" /usr/include/benchmark "$1"
  cp -L /usr/lib/"$(uname -m)"-linux-gnu/libbenchmark.so* "$1"
}

use_headers() {
  if [[ ! -f $1/doctest/doctest.h ]]; then
    say "$1 is not a folder that 'tests/run --gpu --pack-headers' made"
    exit 2
  fi
  options+=("-Dheader_root=$(realpath "$1")")
}

default_toolkit() {
  dirname "$(dirname "$(realpath -m "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)")")"
}

# wheel_with HEADER: the folder of the NVIDIA wheel that has it; nothing if there is none.
wheel_with() {
  python3 - "$1" 2>/dev/null <<'PYTHON' || true
import pathlib, sys, nvidia

pattern = f"*/include/{sys.argv[1]}"
found = [path for root in nvidia.__path__ for path in pathlib.Path(root).glob(pattern)]
print(found[0].parents[1])
PYTHON
}

load_from() { export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$1; }

# Only links to cuBLAS go on the paths, because its wheel's folder may hold another CUDA runtime.
# The wheel also lacks the unversioned names that the linker looks for.
borrow_cublas() {
  local links=${build:?}/cublas name
  mkdir -p "$links"
  ln -sf "$1"/include/cublas*.h "$1"/lib/libcublas{,Lt}.so.?? "$links"
  for name in cublas cublasLt; do ln -sf "$1/lib/lib$name".so.?? "$links/lib$name.so"; done
  export CPLUS_INCLUDE_PATH=$links${CPLUS_INCLUDE_PATH:+:$CPLUS_INCLUDE_PATH}
  export LIBRARY_PATH=$links${LIBRARY_PATH:+:$LIBRARY_PATH}
  load_from "$1/lib"
}

# use_nvidia_wheels TOOLKIT: takes the cuBLAS and cuDNN that it lacks from NVIDIA's Python wheels.
use_nvidia_wheels() {
  local wheel
  # cuDNN opens the toolkit's run-time compiler by name.
  [[ ! -d $1/lib64 ]] || load_from "$1/lib64"
  if [[ ! -f $1/include/cublasLt.h ]]; then
    wheel=$(wheel_with cublasLt.h)
    [[ -z $wheel ]] || borrow_cublas "$wheel"
  fi
  if [[ ${options[*]} != *-Dcudnn_root=* ]]; then
    [[ ! -f $1/include/cudnn_graph.h ]] || return 0
    wheel=$(wheel_with cudnn_graph.h)
    [[ -n $wheel ]] || return 0
    options+=("-Dcudnn_root=$wheel")
    load_from "$wheel/lib"
  fi
  wheel=$(wheel_with nvrtc.h) # In case the toolkit lacks that compiler too.
  [[ -z $wheel ]] || load_from "$wheel/lib"
}
