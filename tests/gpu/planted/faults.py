#!/usr/bin/env python3
"""Shows that the GPU tests catch the classic faults of a timing harness.

`plant` copies the shipped headers with every fault below written in, each behind a run-time
switch, so that one build serves them all. `hunt` turns each fault on in turn, and fails unless
the test named beside it passes without the fault and fails with it.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SWITCH = "OPCOST_PLANTED_FAULT"


class Fault(NamedTuple):
    name: str
    header: str
    sound: str
    faulty: str  # In it, ON stands for whether the fault is switched on.
    caught_by: str


FAULTS = [
    Fault(
        "no warm-up",
        "time_graph.hpp",
        "if (!options.warm_up_calls)",
        "if (!options.warm_up_calls && !ON)",
        "warming up outlasts*",
    ),
    Fault(
        "no synchronise",
        "detail/timed_work.hpp",
        "cudaEventSynchronize(stop_.get())",
        "ON ? cudaSuccess : cudaEventSynchronize(stop_.get())",
        "both timers run the work*",
    ),
    Fault(
        "wrong divisor",
        "time_graph.hpp",
        "graph.calls(), sampling)",
        "graph.calls() + (ON ? 1 : 0), sampling)",
        "the graph timer fills its budget*",
    ),
    Fault(
        "unclosed capture",
        "detail/capture.hpp",
        "if (open_)",
        "if (open_ && !ON)",
        "an exception ends the capture*",
    ),
    Fault(
        "swapped operands",
        "detail/gemm_calls.hpp",
        "data.get(positions.at(which))",
        "data.get(ON && which <= left ? 1 - which : positions.at(which))",
        "a square gemm agrees*",
    ),
    Fault(
        "wrong transpose",
        "detail/gemm_calls.hpp",
        "return transposed ?",
        "return transposed != ON ?",
        "a square gemm agrees*",
    ),
    Fault(
        "wrong leading dimension",
        "detail/cublaslt_matmul.hpp",
        "0 : matrix.rows",
        "0 : ON ? matrix.columns : matrix.rows",
        "gemm agrees with the reference*",
    ),
    Fault(
        "empty capture timed",
        "detail/capture.hpp",
        "if (size == 0) return false;",
        "if (size == 0) return ON;",
        "an empty capture is an error*",
    ),
    Fault(
        "buffers not rotated",
        "detail/rotation.hpp",
        "call % sets_",
        "ON ? 0 : call % sets_",
        "a cold cache gives the time of memory*",
    ),
    Fault(
        "reset timed",
        "time_graph.hpp",
        "preparations_ ?",
        "preparations_ && !ON ?",
        "the reset hook precedes*",
    ),
    Fault(
        "throttled sample kept",
        "detail/watched_sampler.hpp",
        "if (discarded_ >= latest_.retries",
        "if (ON || discarded_ >= latest_.retries",
        "a throttled sample is taken again*",
    ),
    Fault(
        "TF32 for f32",
        "detail/cublas.hpp",
        "default: return CUBLAS_COMPUTE_32F;",
        "default: return ON ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;",
        "f32 is not TF32 unless asked*",
    ),
    Fault(
        "leaked handles",
        "detail/owners.hpp",
        "const auto status = Release(handle);",
        "if (ON) return;\n    const auto status = Release(handle);",
        "both timers run the work*",
    ),
]

SWITCH_HEADER = f"""#pragma once

#include <cstdlib>
#include <cstring>

inline bool is_planted(const char* fault) {{
  static const char* const chosen = std::getenv("{SWITCH}");
  return chosen != nullptr && std::strcmp(chosen, fault) == 0;
}}
"""


def with_fault(text: str, fault: Fault) -> str:
    """Line breaks may stand wherever the sound code has a space."""
    pattern = r"\s+".join(re.escape(word) for word in fault.sound.split())
    faulty = re.sub(r"\bON\b", f'is_planted("{fault.name}")', fault.faulty)
    planted, places = re.subn(pattern, lambda _: faulty, text)
    if places != 1:
        sys.exit(f"{fault.header} holds `{fault.sound}` {places} times, not once")
    return planted


def plant(headers: Path, switch: Path) -> None:
    changed = sorted({fault.header for fault in FAULTS})
    for header in changed:
        text = (headers / header).read_text()
        for fault in FAULTS:
            if fault.header == header:
                text = with_fault(text, fault)
        copy = switch.parent / "opcost/gpu" / header
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(f"#include <{switch.name}>\n{text}")
    switch.write_text(SWITCH_HEADER)
    sources = " ".join(str(headers / header).replace(" ", "\\ ") for header in changed)
    Path(f"{switch}.d").write_text(f"{switch}: {sources}\n")


def passes(tests: Path, test_case: str, fault: str) -> bool:
    run = subprocess.run(
        [tests.resolve(), f"--test-case={test_case}"],
        env={**os.environ, SWITCH: fault},
        capture_output=True,
        check=False,
    )
    return run.returncode == 0


def hunt(tests: Path) -> None:
    missed = 0
    for fault in FAULTS:
        if not passes(tests, fault.caught_by, "none"):
            verdict = "fails even without the fault"
        elif passes(tests, fault.caught_by, fault.name):
            verdict = "missed it"
        else:
            verdict = "caught it"
        print(f"{fault.name}: '{fault.caught_by}' {verdict}")
        missed += verdict != "caught it"
    if missed:
        sys.exit(f"{missed} of {len(FAULTS)} planted faults were not caught")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    planting = commands.add_parser("plant")
    planting.add_argument("headers", type=Path, help="the folder include/opcost/gpu")
    planting.add_argument("switch", type=Path, help="a header to write; the copies go beside it")
    hunting = commands.add_parser("hunt")
    hunting.add_argument("tests", type=Path, help="the tests, built on those copies")
    arguments = parser.parse_args()
    if arguments.command == "plant":
        plant(arguments.headers, arguments.switch)
    else:
        hunt(arguments.tests)


if __name__ == "__main__":
    main()
