"""Headers compile alone and link from two files, without warnings.

Compiling each of them alone takes a quarter of an hour, so by default that covers the ones that
need no library. OPCOST_EVERY_HEADER=1 covers all.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from compiler import CXX, INCLUDE, errors_of, is_built

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def headers():
    for path in sorted(INCLUDE.glob("opcost/**/*.hpp")):
        name = path.relative_to(INCLUDE)
        if is_built(line := f"#include <{name}>\n"):
            yield name.parts[1], line


class Headers(unittest.TestCase):
    def test_each_compiles_alone(self):
        for folder, line in headers():
            if folder in ("core", "ops", "device") or os.environ.get("OPCOST_EVERY_HEADER"):
                with self.subTest(line):
                    self.assertIsNone(errors_of(line, *WARNINGS))

    def test_all_together_link_from_two_files(self):
        source = "".join(line for _, line in headers())
        with tempfile.TemporaryDirectory() as folder:
            unit = Path(folder) / "all.o"
            command = [*CXX, *WARNINGS, "-c", "-x", "c++", "-", "-o", unit]
            subprocess.run(command, input=source, text=True, check=True)
            # A definition that is not inline would now be there twice.
            subprocess.run([*CXX, "-r", unit, unit, "-o", Path(folder) / "both.o"], check=True)


if __name__ == "__main__":
    unittest.main()
