#!/usr/bin/env python3
"""Time the same bf16 gemms with opcost, with a bare loop of CUDA events, and with PyTorch's timers.

    compare_timers.py OPCOST_PROGRAM

Exits with 1 if opcost's median is far from the time that PyTorch's profiler gives the kernels.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch.utils import benchmark

# (m, n, k), from a kernel shorter than its launch to one that reaches the power limit.
SHAPES = [(128, 256, 256), (16, 4096, 4096), (1024, 1024, 1024), (2048, 4096, 2048), (8192,) * 3]
SAMPLES = 10
# The two may pick different algorithms, and a graph's time includes the gaps between its kernels.
RELATIVE_TOLERANCE = 0.15
GAP_US = 1.5

Work = Callable[[], object]
Timing = tuple[float, float]  # The median in microseconds, and the relative spread.


def summarize(times_us: list[float]) -> Timing:
    median = statistics.median(times_us)
    return median, 1.4826 * statistics.median(abs(time - median) for time in times_us) / median


def by_opcost(program: str, m: int, n: int, k: int) -> Timing:
    operator = ["linear", f"m={m}", f"n={n}", f"k={k}", "dtype=bf16"]
    options = ["--backend=cuda", "--cache=hot", "--format=json"]
    command = [program, "measure", *operator, *options]
    result = json.loads(subprocess.check_output(command, timeout=60))
    return result["measured_us"], result["spread"]


def by_events(work: Work, calls: int) -> Timing:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times_us = []
    for _ in range(SAMPLES + 1):
        start.record()
        for _ in range(calls):
            work()
        stop.record()
        stop.synchronize()
        times_us.append(1000 * start.elapsed_time(stop) / calls)
    return summarize(times_us[1:])


def by_benchmark_timer(work: Work) -> Timing:
    result = benchmark.Timer("work()", globals={"work": work}).blocked_autorange(min_run_time=0.3)
    return summarize([1e6 * seconds for seconds in result.times])


def by_profiler(work: Work, calls: int) -> Timing:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
    times_us: dict[str, list[float]] = {}
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            times_us.setdefault(event.name, []).append(event.device_time)
    # A split product is two kernels.
    return summarize([sum(parts) for parts in zip(*times_us.values(), strict=False)])


def main(program: str) -> int:
    print(f"PyTorch {torch.__version__}. Median in us (spread), with a hot cache.")
    headings = ["m x n x k", "opcost", "event loop", "utils.benchmark", "profiler"]
    print("".join(f"{heading:>18}" for heading in headings))
    status = 0
    # Once PyTorch has a context, opcost would share the GPU, or be refused an exclusive one.
    all_ours = [by_opcost(program, *shape) for shape in SHAPES]
    for (m, n, k), ours in zip(SHAPES, all_ours, strict=True):
        x, w = (torch.rand(rows, k, device="cuda").mul(2).sub(1).bfloat16() for rows in (m, n))
        work = partial(torch.nn.functional.linear, x, w)
        calls = min(int(20_000 / ours[0]) + 1, 1000)
        timings = [ours, by_events(work, calls), by_benchmark_timer(work), by_profiler(work, calls)]
        cells = [f"{m}x{n}x{k}", *(f"{us:.2f} ({spread:.1%})" for us, spread in timings)]
        kernels_us = timings[-1][0]
        if abs(ours[0] - kernels_us) > RELATIVE_TOLERANCE * kernels_us + GAP_US:
            cells.append("FAR APART")
            status = 1
        print("".join(f"{cell:>18}" for cell in cells), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
