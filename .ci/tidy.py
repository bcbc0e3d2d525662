"""Runs clang-tidy, with Clang's own warnings, on every C++ file of the project.

Almost all of its time goes into the headers that every file includes, so the files are checked in
a few large units. Each `main` gets another name there.
"""

import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# A file goes into the first unit that has a prefix of its path.
UNITS = {
    "fake": ["tests/gpu/fake/"],
    "without_ndebug": ["tests/torch/ndebug_mismatch"],
    "gpu": ["tests/gpu/"],
    "programs": ["bench/", "examples/", "tests/torch/", "tests/fuzz/libfuzzer", "tests/support/"],
    "tests": ["tests/"],
}


def flags_of_all_targets(build: Path) -> list[str]:
    """Every macro, system folder and warning that some target of the build is given."""
    flags: dict[str, None] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for word in shlex.split(entry["command"]):
            if word.startswith(("-D", "-isystem", "-W", "-std=")):
                flags[word] = None
    # A renamed `main` loses its implicit return. The real builds still have that warning.
    return [*flags, "-Wno-return-type", f"-I{ROOT / 'include'}", f"-I{ROOT / 'tests'}"]


def write_units(folder: Path) -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True)
    texts = dict.fromkeys(UNITS, "")
    # Clang 14 needs libtorch's headers before any others.
    files = sorted(listing.splitlines(), key=lambda file: "torch" not in file)
    for number, file in enumerate(files):
        unit = next(name for name, starts in UNITS.items() if file.startswith(tuple(starts)))
        texts[unit] += f"#define main(...) main_{number}(__VA_ARGS__)\n"
        texts[unit] += f'#include "{ROOT / file}"\n#undef main\n'
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.cpp").write_text(text)
    return [folder / f"{name}.cpp" for name in reversed(UNITS)]


def main(build: Path, only: list[str]) -> int:
    flags = flags_of_all_targets(build)
    units = [unit for unit in write_units(build / "tidy") if not only or unit.stem in only]
    if not any("OPCOST_WITH_CUDA" in flag for flag in flags):
        print("the CUDA Toolkit is needed to check all files")
        return 1

    def check(unit: Path) -> int:
        config = f"--config-file={ROOT / '.clang-tidy'}"
        return subprocess.call(["clang-tidy", "--quiet", config, str(unit), "--", *flags])

    with ThreadPoolExecutor(2) as pool:
        return int(any(list(pool.map(check, units))))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
