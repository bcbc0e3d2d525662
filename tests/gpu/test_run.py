"""What tests/run --gpu makes of its programs' results. Scripts stand in for the programs."""

import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

RUN = Path(__file__).with_name("run")
PROGRAMS = ("opcost", "test_gpu_real", "speed_of_light")

# A live run adds one line of the file `plan` to its table, and loses the GPU if that is fatal.
OPCOST = """
case "$*" in
  *--timings-out*)
    line=$(head -n 1 "$here/plan"); sed -i 1d "$here/plan"
    echo "${line:-a timing}" >>"${@: -1}"
    [[ $line != '# fatal'* ]] || exit 3 ;;
  calibrate*) echo '{}' >"${@: -1}" ;;
  *csv) echo 'gemm,plausible,' ;;
esac
"""
TESTS = """
case "$*" in
  *--count) echo 'test cases: 2' ;;
  *--first=2*) echo 'MESSAGE: not run: an fp8 gemm' ;;
esac
"""


class Run(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="gpu run ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        places = {"PATH": f"{self.folder}:{os.environ['PATH']}", "OPCOST_BUILD_DIR": scratch.name}
        environment = mock.patch.dict(os.environ, places)
        environment.start()
        self.addCleanup(environment.stop)
        self.write("plan", "")
        self.program("opcost", OPCOST)
        self.program("test_gpu_real", TESTS)
        self.program("speed_of_light", "")
        self.program("nvidia-smi", "")

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def program(self, name, body):
        count = f'echo {name} >>"$here/calls"' if name in PROGRAMS else ""
        self.write(name, f"#!/bin/bash\nhere='{self.folder}'\n{count}\n{body}\n")
        (self.folder / name).chmod(0o755)

    def command(self, parts, *options):
        self.write("calls", "")
        places = ["--programs", self.folder, "--report", self.folder / "r.md"]
        return [RUN, *places, "--only", parts, *options]

    def run_parts(self, parts, *options):
        command = self.command(parts, *options)
        return subprocess.run(command, capture_output=True, check=False).returncode

    def test_leaves_its_files_and_lists_what_was_not_run(self):
        self.assertEqual(self.run_parts("checks,validation,suite"), 0)
        self.assertEqual(self.read("r.timings.csv"), "a timing\n")
        self.assertEqual(self.read("r.profile.json"), "{}\n")
        self.assertEqual(self.read("r.errors.csv"), "gemm,plausible,\n")
        gaps, result = self.read("r.md").split("## Not run")[1].split("## Result")
        for gap in ("an fp8 gemm", "The benchmark suite", "A hand-written kernel"):
            self.assertIn(gap, gaps)
        self.assertIn("Incomplete", result)

    def test_lists_the_benchmarks_that_were_not_run(self):
        said = "opcost: left out gelu: no kernel\n   -   -  nvidia/attention/f32  skipped: no f32"
        self.program("opcost-bench", f"echo '{said}'")
        self.run_parts("suite")
        gaps = self.read("r.md").split("## Not run")[1]
        self.assertIn("- gelu: no kernel\n- nvidia/attention/f32: no f32\n", gaps)

    def test_goes_on_after_losing_the_gpu_but_does_not_pass(self):
        self.write("plan", "# fatal,conv,x\n# fatal,pool,x\n")
        self.assertEqual(self.run_parts("validation"), 1)
        self.assertEqual(self.read("r.timings.csv"), "# fatal,conv,x\n# fatal,pool,x\na timing\n")
        self.assertIn("NOT passed. Failed: Calibration and validation.", self.read("r.md"))

    def test_resuming_runs_only_what_has_not_passed(self):
        self.program("speed_of_light", "exit 1")
        self.assertEqual(self.run_parts("checks,example"), 1)
        self.program("speed_of_light", "")
        self.assertEqual(self.run_parts("checks,example", "--resume"), 0)
        self.assertEqual(self.read("calls").split(), ["opcost", "speed_of_light"])
        self.assertEqual(self.read("r.md").count("**passed**"), 3)

    def test_a_new_run_keeps_the_old_timings(self):
        self.write("r.timings.csv", "measured earlier\n")
        self.run_parts("validation")
        self.assertEqual(self.read("r.timings.csv.old"), "measured earlier\n")

    def test_stops_where_there_is_no_gpu(self):
        self.program("opcost", "exit 3")
        self.program("nvidia-smi", "exit 6")
        self.assertEqual(self.run_parts("checks"), 3)
        self.assertEqual(self.read("calls").split(), ["opcost"])

    def test_a_check_that_hangs_leaves_time_for_the_other_parts(self):
        self.program("test_gpu_real", "[[ $* == *--count ]] && echo 1 || exec sleep 60")
        self.assertEqual(self.run_parts("checks,validation", "--deadline", "12"), 1)
        self.assertIn("FAILED for lack of time", self.read("r.md"))
        self.assertIn("Failed: Tests and output checks.", self.read("r.md"))

    def test_fits_what_was_measured_before_the_deadline(self):
        self.program("opcost", OPCOST + "[[ $* != *--timings-out* ]] || exec sleep 60")
        self.assertEqual(self.run_parts("validation", "--deadline", "4"), 1)
        self.assertEqual(self.read("r.profile.json"), "{}\n")

    def test_an_interrupt_ends_the_programs_and_fails_the_part(self):
        self.program("speed_of_light", "echo started; exec sleep 60")
        with subprocess.Popen(
            self.command("example,validation"),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            self.assertIn(b"started\n", run.stdout)
            os.killpg(run.pid, signal.SIGINT)
            run.wait(timeout=30)
        self.assertEqual(self.read("calls").split(), ["opcost", "speed_of_light"])
        self.assertEqual(self.run_parts("checks"), 1)
        self.assertIn("```\n\n**FAILED**: the run was interrupted", self.read("r.md"))

    def test_goes_on_where_there_is_a_gpu_but_the_first_gemm_fails(self):
        self.program("opcost", "exit 3")
        self.assertEqual(self.run_parts("example"), 1)
        self.assertEqual(self.read("calls").split(), ["opcost", "speed_of_light"])

    def build(self, *options):
        """Builds with tools that make every program but the example."""
        (self.folder / "gpu/bench/cli").mkdir(parents=True)
        self.program("gpu/bench/cli/opcost", "")
        self.program("meson", "")
        self.program("ninja", "[[ $* == *query* || $* != *speed_of_light* ]] && echo no work to do")
        self.program("strip", 'cp "$here/opcost" "$2"')
        return subprocess.run([RUN, *options], capture_output=True, check=False).returncode

    def test_a_program_that_does_not_build_fails_its_part_alone(self):
        self.assertEqual(self.build("--only", "example,validation"), 1)
        self.assertIn("Its program did not build", self.read("gpu/report.md"))
        self.assertEqual(self.read("gpu/report.timings.csv"), "a timing\n")

    def test_packs_the_libraries_that_the_other_machine_lacks(self):
        self.write("libfmt.so.9", "fmt")
        self.program("ldd", r'printf "\t%s => $here/%s (0x7f)\n" libfmt.so.9{,} libc.so.6{,}')
        self.assertEqual(self.build("--only", "timers", "--pack-programs", self.folder / "p"), 0)
        self.assertEqual(self.read("p/libfmt.so.9"), "fmt")

    def test_refuses_an_unknown_part(self):
        self.assertEqual(self.run_parts("chekcs"), 2)


if __name__ == "__main__":
    unittest.main()
