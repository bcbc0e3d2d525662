#!/usr/bin/env python3
"""Shows that the GPU tests catch the classic faults of a timing harness.

Usage: hunt.py TESTS, a test program that is linked with faults.cpp. Each fault is turned on in
turn, and the test named beside it must pass without the fault and fail with it.
"""

import os
import subprocess
import sys
from pathlib import Path

CAUGHT_BY = {
    "no warm-up": "warming up outlasts*",
    "no synchronise": "both timers run the work*",
    "wrong divisor": "the graph timer fills its budget*",
    "unclosed capture": "an exception ends the capture*",
    "swapped operands": "a square gemm agrees*",
    "wrong transpose": "a square gemm agrees*",
    "wrong leading dimension": "gemm agrees with the reference*",
    "empty capture timed": "an empty capture is an error*",
    "buffers not rotated": "a cold cache gives the time of memory*",
    "L2 not flushed": "a cold cache gives the time of memory*",
    "reset timed": "the reset hook precedes*",
    "throttled sample kept": "a throttled sample is taken again*",
    "TF32 for f32": "f32 is not TF32 unless asked*",
    "leaked handles": "both timers run the work*",
}


def passes(tests: Path, test_case: str, fault: str) -> bool:
    run = subprocess.run(
        [tests.resolve(), f"--test-case={test_case}"],
        env={**os.environ, "OPCOST_PLANTED_FAULT": fault},
        capture_output=True,
        check=False,
    )
    return run.returncode == 0


def hunt(tests: Path) -> None:
    missed = 0
    for fault, test_case in CAUGHT_BY.items():
        if not passes(tests, test_case, "none"):
            verdict = "fails even without the fault"
        elif passes(tests, test_case, fault):
            verdict = "missed it"
        else:
            verdict = "caught it"
        print(f"{fault}: '{test_case}' {verdict}")
        missed += verdict != "caught it"
    if missed:
        sys.exit(f"{missed} of {len(CAUGHT_BY)} planted faults were not caught")


if __name__ == "__main__":
    hunt(Path(sys.argv[1]))
