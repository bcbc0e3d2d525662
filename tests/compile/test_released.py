"""The examples of release 0.1.0 compile against today's headers.

`released/` holds them as they were released. Their suffix keeps formatters and linters away, and
they are never edited. Each is compiled alone, so that a header which no longer brings in what it
did is noticed.
"""

import re
import unittest
from pathlib import Path

from compiler import errors_of, is_built

RELEASED = Path(__file__).resolve().parent / "released"
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)

# With these, and without its launch configurations, the host compiler can check a CUDA file.
CUDA_PRELUDE = "#include <device_launch_parameters.h>\nvoid __syncthreads();\n"
LAUNCH_CONFIGURATION = re.compile(r"<<<.*?>>>")


class ReleasedExamples(unittest.TestCase):
    def check(self, name, *other_libraries):
        source = (RELEASED / f"{name}.txt").read_text()
        if not all(map(is_built, INCLUDE.findall(source))):
            self.skipTest("this build lacks a part that it uses")
        for header in other_libraries:
            if errors_of(f"#if !__has_include(<{header}>)\n#error\n#endif\n"):
                self.skipTest(f"{header} is not installed")
        source = f'#line 1 "released/{name}"\n{source}'
        if name.endswith(".cu"):
            source = CUDA_PRELUDE + LAUNCH_CONFIGURATION.sub("", source)
        if errors := errors_of(source):
            self.fail(errors)

    def test_a_header_still_gives_the_names_of_those_that_it_included(self):
        for header, name in [
            ("workload/any_op.hpp", "parse_settings"),
            ("report/output_file.hpp", "parse_shape"),
        ]:
            self.assertIsNone(errors_of(f"#include <opcost/{header}>\nusing opcost::{name};\n"))

    def test_empirical_quantize(self):
        self.check("empirical_quantize.cpp")

    def test_own_benchmark(self):
        self.check("own_benchmark.cpp")

    def test_own_operator(self):
        self.check("own_operator.cpp")

    def test_profile_libtorch(self):
        self.check("profile_libtorch.cpp")

    def test_profile_scopes(self):
        self.check("profile_scopes.cpp")

    def test_resnet50(self):
        self.check("resnet50.cpp")

    def test_speed_of_light(self):
        self.check("speed_of_light.cu")

    def test_static_shapes(self):
        self.check("static_shapes.cpp")

    def test_tensor_shapes(self):
        self.check("tensor_shapes.cpp", "dlpack/dlpack.h", "cuda/std/mdspan")


if __name__ == "__main__":
    unittest.main()
