"""The files that the program writes: what they may replace, and how a live run resumes from one."""

import csv
import json
import os
import resource
import shutil
import tempfile
import unittest
from pathlib import Path

from test_program import PARTS, run

STORED = Path(__file__).resolve().parents[1] / "calibrate" / "stored"
# Made-up times of 1234 us for every validation layer but bert.residual.
CUT_SHORT = Path(__file__).with_name("cut_short.csv").read_text()
INPUT = "is an input of this run"
OTHER_OUTPUT = "another output of this run"
OTHER_KIND = "holds something else"

MATRICES = {"Input Dims": [[4096, 4096]] * 2, "Input type": ["c10::BFloat16"] * 2}
EVENTS = [
    ("cpu_op", "aten::mm", 1, 2, 20, MATRICES),
    ("cuda_runtime", "cudaLaunchKernel", 1, 5, 2, {"correlation": 1}),
    ("kernel", "gemm", 0, 30, 200, {"correlation": 1, "device": 0, "stream": 7}),
]
TRACE = {
    "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}],
    "traceEvents": [
        {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": 1, "ts": ts, "dur": dur, "args": a}
        for cat, name, pid, ts, dur, a in EVENTS
    ],
}
# So slow that the layers of a live run take their smallest sizes.
SLOW_CPU = {"id": "cpu", "vendor": "cpu", "sm_count": 1, "f32": 1e9, "mem_bandwidth": 1e9}
FILES = {
    "rank0.json": json.dumps(TRACE),
    "rank1.json": json.dumps(TRACE),
    "config.json": json.dumps({"model_type": "llama", "num_hidden_layers": 2}),
    "cpu.json": json.dumps({"schema_version": 1, "device": SLOW_CPU}),
    "timings.csv": "device,launch,dtype,m,n,k,time_us\n"
    + "".join(f"h100-sxm,graph,bf16,{m},4096,4096,{10 + m / 20}\n" for m in range(256, 4096, 256)),
}


@unittest.skipUnless("files" in PARTS, "needs simdjson")
class FolderTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        for name, text in FILES.items():
            (self.folder / name).write_text(text)

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def passes(self, line, **options):
        result = run(line, cwd=self.folder, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def assert_refused(self, line, cause, **options):
        before = self.contents()
        result = run(line, cwd=self.folder, **options)
        self.assertEqual((result.returncode, result.stdout), (2, ""), line)
        self.assertIn(cause, result.stderr)
        self.assertEqual(self.contents(), before)


class Guard(FolderTest):
    def test_an_option_without_its_name_does_not_replace_the_first_trace(self):
        self.assert_refused("trace --html rank0.json rank1.json", OTHER_KIND)
        self.assert_refused("trace --timings-out rank0.json rank1.json", OTHER_KIND)

    def test_no_command_replaces_its_input(self):
        for line in (
            "validate --timings timings.csv --html timings.csv",
            "validate --device cpu.json --timings-out cpu.json",
            "model config.json --html config.json",
            "model gpt2 --device l4,cpu.json --html cpu.json",
            "trace rank0.json --device cpu.json --html cpu.json",
            "calibrate --timings timings.csv --device cpu.json -o cpu.json",
        ):
            self.assert_refused(line, INPUT)

    def test_an_input_is_known_by_any_spelling(self):
        os.symlink("rank0.json", self.folder / "soft")
        os.link(self.folder / "rank0.json", self.folder / "hard")
        for name in ("./rank0.json", f"../{self.folder.name}/rank0.json", "soft", "hard"):
            self.assert_refused(f"trace rank0.json --html {name}", INPUT)
        with (self.folder / "config.json").open() as config:
            self.assert_refused("model - --html config.json", "standard input", stdin=config)

    def test_the_files_of_an_input_folder_are_kept(self):
        self.assert_refused("trace . --html rank1.json", OTHER_KIND)
        self.assert_refused("model . --html config.json", OTHER_KIND)

    def test_two_outputs_do_not_share_a_file_that_is_yet_to_be_made(self):
        os.symlink("out.txt", self.folder / "soft")
        os.symlink(".", self.folder / "here")
        for name in ("out.txt", "./out.txt", "soft", "here/out.txt"):
            self.assert_refused(
                f"trace rank0.json --html out.txt --timings-out {name}", OTHER_OUTPUT
            )
        self.assert_refused("calibrate -o out.txt --timings-out soft", OTHER_OUTPUT)

    def test_one_kind_of_output_does_not_replace_another(self):
        self.passes("trace rank0.json --html page --timings-out table")
        self.assert_refused("trace rank0.json --html table", OTHER_KIND)
        self.assert_refused("trace rank0.json --timings-out page", OTHER_KIND)
        self.assert_refused("calibrate --timings timings.csv -o table", OTHER_KIND)

    def test_the_tables_of_a_live_run_are_outputs_too(self):
        self.assert_refused("validate --html opcost.timings.csv.partial", OTHER_OUTPUT)
        for name, line in (
            ("machine.timings.csv", "calibrate -o machine.json"),
            ("t.csv.partial", "validate --timings-out t.csv --resume"),
            ("opcost.timings.csv.partial", "validate"),
        ):
            (self.folder / name).write_text("my notes\n")
            self.assert_refused(line, f"'{name}': the file {OTHER_KIND}")

    def test_a_command_runs_again_over_its_own_output_or_an_empty_file(self):
        for line in (
            "trace rank0.json --html",
            "trace rank0.json --timings-out",
            "model config.json --html",
            "validate --timings timings.csv --html",
            "calibrate --timings timings.csv --device h100-sxm -o",
        ):
            for name in ("h100-sxm", "out.hpp"):  # As a device, the first is no file's name.
                (self.folder / name).write_text("")
                self.passes(f"{line} {name}")
                self.passes(f"{line} {name}")
                self.assertGreater((self.folder / name).stat().st_size, 0)

    def test_what_a_release_wrote_is_replaced(self):
        shutil.copy(STORED / "timings-v1.csv", self.folder / "old.csv")
        shutil.copy(STORED / "profile-v1.json", self.folder / "old.json")
        self.passes("trace rank0.json --timings-out old.csv")
        self.passes("calibrate --timings timings.csv -o old.json")
        for name in ("old.csv", "old.json"):
            self.assertIn("h100-sxm", (self.folder / name).read_text())

    def test_standard_output_takes_any_outputs_unless_it_goes_to_an_input(self):
        line = "trace rank0.json --html /dev/stdout --timings-out /dev/stdout"
        piped = self.passes(line).stdout
        self.assertIn("</html>\ndevice,", piped)
        log = self.folder / "log"
        log.write_text("earlier\n")
        with log.open("a") as appended:
            self.passes(line, stdout=appended)
        self.assertEqual(log.read_text(), "earlier\n" + piped)
        with (self.folder / "rank0.json").open("a") as appended:
            self.assertIn(INPUT, run(line, cwd=self.folder, stdout=appended).stderr)
        self.assertEqual((self.folder / "rank0.json").read_text(), FILES["rank0.json"])


@unittest.skipUnless("cpu" in PARTS, "needs oneDNN")
class Resume(FolderTest):
    LIVE = "validate --backend cpu --device cpu.json"

    def times_in(self, text):
        return {
            row["validation_layer"]: row["time_us"] for row in csv.DictReader(text.splitlines())
        }

    def assert_completed(self, text):
        times = self.times_in(text)
        self.assertGreater(float(times.pop("bert.residual")), 0)
        self.assertEqual(times, self.times_in(CUT_SHORT))
        self.assertEqual(list(self.folder.glob("*.partial")), [])

    def cut_short(self, line):
        """Runs until the table outgrows a limit on the size of files, after a few timings."""
        limit = (resource.RLIMIT_FSIZE, (900, 900))
        result = run(line, cwd=self.folder, preexec_fn=lambda: resource.setrlimit(*limit))
        self.assertEqual(result.returncode, 3, result.stderr)
        self.assertIn("run again with --resume", result.stderr)
        return result.stderr

    def test_only_what_is_missing_is_measured_and_a_whole_table_stays_as_it_is(self):
        table = self.folder / "t.csv"
        table.write_text(CUT_SHORT + "# failed,add x=128x768 y=128x768 type=f32,out of memory\n")
        line = f"{self.LIVE} --timings-out t.csv --resume"
        self.assertIn("resuming from the 26 timings in t.csv", self.passes(line).stderr)
        whole = table.read_text()
        self.assertNotIn("# failed", whole)
        self.assert_completed(whole)
        self.passes(line)
        self.assertEqual(table.read_text(), whole)

    def test_an_older_table_stays_until_the_new_one_is_complete(self):
        line = f"{self.LIVE} --timings-out timings.csv"
        table, partial = self.folder / "timings.csv", self.folder / "timings.csv.partial"
        self.cut_short(line)
        self.assertEqual(table.read_text(), FILES["timings.csv"])
        self.assertIn("llama.prefill.norm", self.times_in(partial.read_text()))
        partial.write_text(CUT_SHORT)
        self.passes(line + " --resume")
        self.assert_completed(table.read_text())

    def test_a_run_whose_table_goes_to_a_pipe_resumes_from_the_current_folder(self):
        (self.folder / "opcost.timings.csv.partial").write_text(CUT_SHORT)
        printed = self.passes(f"{self.LIVE} --timings-out /dev/stdout --resume").stdout
        self.assert_completed(printed[: printed.index("\ndevice ")])

    def test_an_empty_file_starts_afresh(self):
        table = self.folder / "t.csv"
        table.write_text("")
        self.assertIn("starts afresh", self.cut_short(f"{self.LIVE} --timings-out t.csv --resume"))
        self.assertIn("llama.prefill.norm", self.times_in(table.read_text()))

    def test_timings_of_another_device_are_refused_and_kept(self):
        self.assert_refused(f"{self.LIVE} --timings-out timings.csv --resume", "are of 'h100-sxm'")


if __name__ == "__main__":
    unittest.main()
