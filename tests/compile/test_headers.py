"""Headers compile alone and link from two files without warnings, and keep their public names.

Compiling each of them alone takes ten minutes, so by default that covers the ones that
need no library. OPCOST_EVERY_HEADER=1 covers all.
"""

import os
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compiler import CXX, INCLUDE, errors_of, is_built

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def headers():
    for path in sorted(INCLUDE.glob("opcost/**/*.hpp")):
        name = path.relative_to(INCLUDE)
        if is_built(line := f"#include <{name}>\n"):
            yield name.parts[1], line


def promised_names():
    """Each public header, and the names that it was the first to declare."""
    names = {}
    for line in Path(__file__).with_name("public_names.txt").read_text().splitlines():
        if not line.startswith("#"):
            header, _, listed = line.partition(":")
            names.setdefault(header, []).extend(listed.split())
    return names


class Headers(unittest.TestCase):
    def test_each_compiles_alone(self):
        every = os.environ.get("OPCOST_EVERY_HEADER")
        lines = [line for folder, line in headers() if every or folder in ("core", "ops", "device")]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for line, errors in zip(
                lines, pool.map(lambda text: errors_of(text, *WARNINGS), lines), strict=True
            ):
                with self.subTest(line):
                    self.assertIsNone(errors)

    def test_all_together_have_every_public_name_and_link_from_two_files(self):
        source = "".join(line for _, line in headers())
        for number, (header, names) in enumerate(promised_names().items()):
            if is_built(line := f"#include <opcost/{header}>\n"):
                uses = "".join(
                    f"namespace n{i} {{ using opcost::{name}; }}\n" for i, name in enumerate(names)
                )
                source += f"{line}namespace promise{number} {{\n{uses}}}\n"
        with tempfile.TemporaryDirectory() as folder:
            unit = Path(folder) / "all.o"
            command = [*CXX, *WARNINGS, "-c", "-x", "c++", "-", "-o", unit]
            subprocess.run(command, input=source, text=True, check=True)
            # A definition that is not inline would now be there twice.
            subprocess.run([*CXX, "-r", unit, unit, "-o", Path(folder) / "both.o"], check=True)

    def test_every_public_header_is_promised(self):
        library = INCLUDE / "opcost"
        public = {str(path.relative_to(library)) for path in library.glob("**/*.hpp")}
        self.assertEqual({name for name in public if "detail/" not in name}, set(promised_names()))


if __name__ == "__main__":
    unittest.main()
