"""The program as a user runs it: cost, devices, measure, and what all subcommands share."""

import csv
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAM = os.environ["OPCOST_PROGRAM"]
PARTS = os.environ.get("OPCOST_PARTS", "cpu files").split()
SMALL_GEMM = "gemm m=13 n=17 k=53 dtype=bf16"


def run(line, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([PROGRAM, *line.split()], text=True, check=False, **streams)


class ProgramTest(unittest.TestCase):
    def answer(self, line):
        result = run(line + " --format json")
        self.assertEqual(result.returncode, 0, result.stderr)
        document = json.loads(result.stdout)
        self.assertEqual(document["schema_version"], 1)
        return document

    def assert_refused(self, line, cause, status=2):
        result = run(line)
        self.assertEqual((result.returncode, result.stdout), (status, ""), line)
        self.assertIn(cause, result.stderr)


class Cost(ProgramTest):
    def test_gives_the_documented_fields(self):
        cost = self.answer(f"cost {SMALL_GEMM}")
        fields = [cost[key] for key in ("op", "flops", "bytes", "exact", "output_dims")]
        self.assertEqual(fields, ["gemm", 23426, 3622, True, [[13, 17]]])

    def test_writes_counts_past_64_bits_in_full(self):
        cost = self.answer("cost gemm m=2097153 n=2097153 k=2097153 dtype=fp16")
        self.assertEqual(cost["flops"], 2 * 2097153**3)

    def test_a_device_adds_a_bound_and_a_prediction_above_it(self):
        cost = self.answer("cost gemm m=8k n=8k k=8k dtype=bfloat16 --device H100-SXM")
        self.assertAlmostEqual(cost["bound_us"], 2**40 / 989.4e6, places=5)
        self.assertGreater(cost["predicted_us"], cost["bound_us"])
        self.assertEqual(cost["limited_by"], "compute")

    def test_an_unknown_peak_is_null_with_its_reason(self):
        cost = self.answer(f"cost {SMALL_GEMM} --device t4")
        self.assertEqual([cost["bound_us"], cost["predicted_us"], cost["limited_by"]], [None] * 3)
        self.assertIn("bf16", cost["no_bound_reason"])

    def test_backward_by_name_or_by_flag(self):
        shape = "batch=1 c_in=8 c_out=8 input=6x6 kernel=3,3 groups=8 dtype=f32"
        for line in (f"cost conv-backward {shape}", f"cost conv {shape} --backward"):
            cost = self.answer(line)
            self.assertEqual(cost["flops"], 4608)
            self.assertEqual(cost["output_dims"], [[1, 8, 6, 6], [8, 1, 3, 3], None])

    def test_tables_have_units_and_csv_has_numbers(self):
        self.assertIn("1.10 TFLOP", run("cost gemm m=8k n=8k k=8k dtype=bf16").stdout)
        (row,) = csv.DictReader(run(f"cost {SMALL_GEMM} --format csv").stdout.splitlines())
        self.assertEqual((row["flops"], row["output_dims"]), ("23426", "[[13, 17]]"))

    def test_csv_columns_keep_their_places(self):
        count = (
            "op,label,family,dtype,output_dims,flops,macs,vector_flops,bytes,bytes_read,"
            "bytes_written,algorithmic_bytes,intensity,exact,"
        )
        estimates = (
            "device,bound_us,limited_by,no_bound_reason,predicted_us,prediction,borrowed,caveat,"
            "no_prediction_reason,"
        )
        for options, start in (("", count), ("--device t4", count + estimates)):
            header = run(f"cost {SMALL_GEMM} {options} --format csv").stdout
            self.assertTrue(header.startswith(start + "link_bytes,bus_bytes_per_s"), header)

    def test_bad_input_names_its_cause(self):
        self.assert_refused("cost", "name an operator")
        self.assert_refused("cost gemm m=1 n=1 k=-5 dtype=f32", "k=-5")
        self.assert_refused("cost gemm m=1 n=1 k=1", "missing dtype")
        self.assert_refused("cost gemm m=9e18 n=9e18 k=9e18 dtype=f32", "overflows")
        self.assert_refused(f"cost {SMALL_GEMM} --device h100", "h100-sxm")
        self.assert_refused(f"cost {SMALL_GEMM} --format xml", "table, json, csv")

    @unittest.skipUnless("files" in PARTS, "built without simdjson")
    def test_calls_keep_their_order_and_an_unknown_one_is_listed(self):
        types = {"Input type": ["float", "float"], "Input Dims": [[3, 5], [5, 7]]}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "calls.jsonl"
            lines = [json.dumps({"name": name, **types}) for name in ("my::op", "aten::mm")]
            path.write_text("\n".join(lines))
            result = self.answer(f"cost --calls {path}")
            self.assertIn("Estimated: my::op", run(f"cost --calls {path}").stdout)
        self.assertEqual([call["exact"] for call in result["calls"]], [False, True])
        self.assertEqual(result["calls"][1]["flops"], 210)
        self.assertEqual((result["exact"], result["inexact"]), (False, ["my::op"]))


@unittest.skipUnless("cpu" in PARTS, "built without oneDNN")
class Measure(ProgramTest):
    def test_times_and_checks_a_real_kernel_in_f32(self):
        result = self.answer("measure gemm m=13 n=17 k=53 --backend cpu --check")
        self.assertEqual((result["backend"], result["dtype"]), ("cpu", "f32"))
        self.assertTrue(result["check_passed"])
        self.assertGreater(result["measured_us"], 0)
        self.assertGreaterEqual(result["measured_us"], result["min_us"])
        self.assertGreaterEqual(result["samples"], 3)
        self.assertIsNone(result["bound_us"])

    def test_without_a_gpu_says_why_and_takes_the_cpu(self):
        hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        result = run("measure softmax dims=4x8 --format json", env=hidden)
        self.assertEqual(json.loads(result.stdout)["backend"], "cpu")
        self.assertRegex(result.stderr, "^opcost: using the CPU: .+\n")
        self.assertEqual(run("measure softmax dims=4x8 --backend cuda", env=hidden).returncode, 3)

    def test_what_cannot_run_is_not_replaced(self):
        self.assert_refused("measure gemm m=8 n=8 k=8 dtype=f64 --backend cpu", "unsupported", 3)
        self.assert_refused("measure gemm m=8 n=8 k=8 --threads 0", "threads must be")
        self.assert_refused("measure gemm m=8 n=8 k=8 --backend tpu", "cuda, cpu")


class Planning(ProgramTest):
    CUBE = "gemm m=4k n=4k k=4k dtype=bf16"
    WIDE = "--tile 128x256x64,stages=4,threads=384,registers=168"

    def test_occupancy_names_its_limit(self):
        line = "occupancy --threads 256 --registers 96 --shared-memory 48KiB --device h100-sxm"
        held = self.answer(line)
        fields = [held[key] for key in ("blocks_per_sm", "warps_per_sm", "limited_by")]
        self.assertEqual(fields, [2, 16, "registers"])
        self.assertEqual(held["blocks_by_shared_memory"], 4)
        self.assertIn("25.0%", run(line).stdout)
        self.assertIsNone(self.answer("occupancy --threads 64 --device t4")["blocks_by_registers"])

    def test_the_best_of_several_tiles_is_marked(self):
        line = f"tile --tile 64x64x64 --tile 512x512x512 {self.WIDE} {self.CUBE} --device h100-sxm"
        tiles = self.answer(line)["tiles"]
        self.assertEqual([tile["best"] for tile in tiles], [False, False, True])
        self.assertEqual((tiles[2]["blocks"], tiles[2]["shared_memory_bytes"]), (512, 192 * 1024))
        self.assertEqual((tiles[1]["fits"], tiles[1]["waves"]), (False, None))
        self.assertIn("more shared memory", run(line).stdout)
        rows = csv.DictReader(run(f"{line} --format csv").stdout.splitlines())
        self.assertEqual([row["blocks"] for row in rows], ["4096", "64", "512"])

    def test_sizes_in_bytes_take_units(self):
        held = self.answer("occupancy --threads 64 --tensor-memory 128KiB --device b200-sxm")
        self.assertEqual((held["blocks_per_sm"], held["limited_by"]), (2, "tensor_memory"))
        steps = "x = input dims=8 dtype=f32\ny = relu dims=8 dtype=f32 reads=x"
        result = run("memory - --alignment 1KiB --format json", input=steps)
        self.assertEqual(json.loads(result.stdout)["peak_bytes"], 2048)

    def test_a_tile_that_does_not_fit_is_an_answer(self):
        (tile,) = self.answer(f"tile {self.CUBE} {self.WIDE} --device l4")["tiles"]
        self.assertEqual((tile["fits"], tile["best"]), (False, False))

    def test_bad_input_names_its_cause(self):
        self.assert_refused("occupancy --device t4", "--threads")
        self.assert_refused("occupancy --threads 64 --device mi300x", "gfx942")
        self.assert_refused("occupancy --threads 64 --shared-memory=-1 --device t4", "negative")
        self.assert_refused(f"tile {self.CUBE} {self.WIDE}", "--device")
        self.assert_refused(f"tile {self.CUBE} --tile 64x64 --device l4", "MxNxK")
        self.assert_refused(f"tile {self.CUBE} --tile 8x8x8,stage=2 --device l4", "nearest: stages")
        self.assert_refused(f"tile softmax dims=8 dtype=f32 {self.WIDE} --device l4", "softmax")


class Frame(ProgramTest):
    def test_devices_lists_ids_with_null_for_the_unknown(self):
        devices = {device["id"]: device for device in self.answer("devices")["devices"]}
        self.assertEqual(devices["h100-sxm"]["bf16"], 989.4e12)
        self.assertIsNone(devices["ascend-910b"]["mem_bandwidth"])

    def test_every_subcommand_has_help_with_an_example(self):
        listing = run("--help").stdout.lower().split("subcommands:\n")[1].split("\n\n")[0]
        names = re.findall(r"^  (\w+)", listing, re.MULTILINE)
        self.assertIn("validate", names)
        for name in names:
            text = run(f"{name} --help").stdout
            self.assertIn(f"  opcost {name}", text.split("Examples:")[1])
            self.assertIn("--format", text)

    def test_a_mistyped_subcommand_gets_the_nearest(self):
        self.assert_refused("mesure", "nearest: measure")

    def test_a_mistyped_option_gets_the_nearest(self):
        self.assert_refused(f"cost {SMALL_GEMM} --devise t4", "'--devise' (nearest: --device)")
        self.assert_refused("cost gemm m=1 n=1 k=1 --dtype=f32", "written KEY=VALUE")
        self.assert_refused(f"cost {SMALL_GEMM} --device t4 --cache warm", "--cache: 'warm'")

    def test_options_may_come_first_and_alone_they_go_to_validate(self):
        self.assertEqual(json.loads(run(f"--format json cost {SMALL_GEMM}").stdout)["flops"], 23426)
        self.assert_refused("--max-eror 5", "(nearest: --max-error); see opcost validate --help")
        self.assertEqual(run("help cost").stdout, run("cost --help").stdout)
        self.assertEqual(run("help").stdout, run("--help").stdout)
        self.assertRegex(run("--version").stdout, r"^opcost \d+\.\d+\.\d+\n$")

    def test_a_full_disk_fails_and_a_closed_pipe_does_not(self):
        with open("/dev/full", "w") as full:
            self.assertEqual(run("--help", stdout=full).returncode, 3)
            result = run("devices", stdout=full)
        self.assertEqual(result.returncode, 3)
        self.assertIn("No space left", result.stderr)
        reader, writer = os.pipe()
        os.close(reader)
        result = run("devices", stdout=writer)
        os.close(writer)
        self.assertEqual((result.returncode, result.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
