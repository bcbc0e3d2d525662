"""The suite and `opcost compare` as a user runs them. CUDA runs on the fake."""

import csv
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

PARTS = os.environ["OPCOST_PARTS"].split()
# A listed device spares each run the probe of this machine's limits.
QUICK = ["--device=h100-sxm", "--iterations=3", "--warm-up=0", "--cache=hot"]
ON_CPU = "--backend=cpu --benchmark_filter=-plain_benchmark "
SMALL = (
    "gemm m=8 n=12 k=16 bmm batch=2 m=8 n=4 k=12 addmm m=8 n=12 k=4 dynamic_gemm m=24 n=8 k=4 "
    "linear_gelu m=8 n=12 k=4 "
)
SMALL_OTHERS = (
    "conv batch=1 c_in=8 c_out=8 input=6x5 kernel=3 conv_add_relu batch=1 c_in=8 c_out=8 "
    "input=6x5 kernel=1 attention batch=1 q_heads=2 q_len=8 head_dim=8 bias_gelu rows=4 width=8 "
    "scale_residual rows=4 width=8 residual_layer_norm rows=4 width=8 softmax dims=4x8 "
    "rms_norm dims=4x8 broadcast x=4x8 y=8 "
)


def run(variable, *words):
    return subprocess.run(
        [os.environ[variable], *words], capture_output=True, text=True, check=False
    )


def bench(line):
    return run("OPCOST_TRIAL_SUITE", *QUICK, *line.split())


def rows_of(result):
    return json.loads(result.stdout)["benchmarks"]


def calls_in(result):
    return [int(size) for size in re.findall(r"^call (\d+)$", result.stderr, re.MULTILINE)]


@unittest.skipUnless("cpu" in PARTS, "needs oneDNN")
class OnTheCpu(unittest.TestCase):
    def passes(self, line):
        result = bench(ON_CPU + "--format json " + line)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("0 skipped", result.stderr)
        return result

    def test_a_result_has_its_name_and_rates(self):
        (row,) = rows_of(self.passes("linear_gelu m=3 n=5 k=7 --print-kernel"))
        self.assertTrue(row["name"].startswith("onednn/linear_gelu/fwd/cpu/m:3/n:5/k:7/f32/"))
        self.assertEqual((row["time_unit"], row["iterations"]), ("us", 3))
        self.assertIn("post-ops", row["label"])
        compulsory = 4 * (21 + 35 + 5 + 15)
        for rate, amount in (
            ("GFLOP/s", 210),
            ("sol_GB/s", compulsory),
            ("algorithmic_GB/s", compulsory + 4 * 4 * 15),
        ):
            self.assertAlmostEqual(row[rate] * row["real_time"] * 1e3, amount, places=3)
        self.assertAlmostEqual(row["bound_us"] * 3.35e6, compulsory, delta=1)
        self.assertAlmostEqual(row["roofline_share"] * row["real_time"] / row["bound_us"], 1)
        self.assertAlmostEqual(row["predict_error"], row["predicted_us"] / row["real_time"] - 1)

    def test_a_name_does_not_depend_on_how_it_was_typed(self):
        line = "gemm K=1k n=5.0 m=3 Trans-B=yes DTYPE=half gemm m=1 n=1 k=1 a=bfloat16 "
        result = bench(ON_CPU + line + "referenced factor=3.10 size=9 --benchmark_list_tests")
        self.assertEqual(
            [name.split("/iterations")[0] for name in result.stdout.split()],
            [
                "onednn/gemm/fwd/cpu/m:3/n:5/k:1024/trans_b:true/f16",
                "onednn/gemm/fwd/cpu/m:1/n:1/k:1/a:bf16/bf16",
                "custom/referenced/fwd/cpu/size:9/factor:3.1",
            ],
        )

    def test_a_later_option_replaces_an_earlier_one(self):
        result = self.passes("gemm m=2 n=2 k=2 --fused --unfused --Cache cold")
        context = json.loads(result.stdout)["context"]
        self.assertEqual((context["opcost_fusion"], context["opcost_cache"]), ("unfused", "cold"))

    def test_an_option_has_many_spellings(self):
        line = "gemm m=2 n=2 k=2 --format=csv --benchmark_format=json --v=0 --Warm_Up 1 -seed -3 "
        result = self.passes(line + "--dtype=f32 --fused=off --printkernel=yes --dynamic=false")
        context = json.loads(result.stdout)["context"]
        self.assertEqual((context["opcost_fusion"], context["opcost_seed"]), ("unfused", "-3"))
        self.assertTrue(rows_of(result)[0]["label"])
        self.assertIn("UserCounters", self.passes(line + "--benchmark_format=console").stdout)

    def test_only_a_finished_run_replaces_the_output_file(self):
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "saved")
            old = '{"context": {"num_cpus": 1}, "benchmarks": []}'
            saved.write_text(old)
            line = f"{ON_CPU} gemm m=2 n=2 k=2 --benchmark_out={saved} "
            for extra in ("--benchmark_filter=nothing", "--benchmark_list_tests"):
                bench(line + extra)
                self.assertEqual(saved.read_text(), old)
            bench(line + "--benchmark_out_format=csv")
            self.assertIn("name,iterations,real_time", saved.read_text())
        self.assertEqual(bench(line + "--benchmark_out=/dev/full").returncode, 3)

    def test_results_replace_only_results(self):
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "saved")
            line = f"{ON_CPU} gemm m=2 n=2 k=2 --benchmark_out={saved} --benchmark_out_format="
            for form in ("json", "csv", "console", "json"):
                self.assertEqual(bench(line + form).returncode, 0, form)
            saved.write_text('{"traceEvents": []}')
            result = bench(line + "json")
            self.assertEqual((result.returncode, saved.read_text()), (2, '{"traceEvents": []}'))
            self.assertIn("holds something else", result.stderr)
            with mock.patch.dict(os.environ, BENCHMARK_OUT=str(saved)):
                self.assertIn("holds something else", bench(ON_CPU + "gemm m=2 n=2 k=2").stderr)

    def test_both_adds_the_backward_pass(self):
        (row,) = rows_of(self.passes("gemm m=3 n=5 k=7 --mode both"))
        self.assertIn("/both/", row["name"])
        self.assertEqual(row["flops"], 3 * 210)

    def test_the_built_in_benchmarks_pass_their_checks(self):
        for choice in ("--fused", "--unfused", "--mode=both"):
            result = self.passes(SMALL + SMALL_OTHERS + choice)
            self.assertIn("14 timed (0 of them not checked)", result.stderr)

    def test_every_default_configuration_is_valid(self):
        result = bench("--backend=cpu --benchmark_list_tests")
        self.assertIn("left out", result.stderr)  # The trial benchmarks have no defaults.
        names = result.stdout
        for family in ("gemm", "conv_backward", "attention", "reduction", "batch_norm", "pool"):
            self.assertIn(f"onednn/{family}/fwd/cpu/", names)

    def test_a_mismatch_fails_before_timing(self):
        result = bench(ON_CPU + "referenced size=9 factor=3.01 gemm m=2 n=2 k=2")
        self.assertEqual(result.returncode, 1)
        self.assertIn("wrong output", result.stdout)
        self.assertIn("onednn/gemm", result.stdout)
        self.assertEqual(calls_in(result), [9])

    def test_a_missing_reference_is_a_warning(self):
        result = self.passes("unreferenced size=9")
        self.assertIn("no reference", result.stderr)
        self.assertEqual(rows_of(result)[0]["label"], "not checked")

    def test_operands_too_large_for_memory_are_refused_before_they_are_made(self):
        result = bench(ON_CPU + "referenced size=1e12")
        self.assertIn("skipped: it does not fit in memory", result.stdout)

    def test_the_counts_of_calls_are_exact(self):
        line = "unreferenced size=9 --backend=cpu --device=h100-sxm --warm-up 4 --iterations 23"
        self.assertEqual(len(calls_in(run("OPCOST_TRIAL_SUITE", *line.split()))), 27)

    def test_costs_are_summed_over_the_shapes_that_ran(self):
        line = ON_CPU + "shrinking size=1200 --device=h100-sxm --iterations=130 --format=json"
        result = run("OPCOST_TRIAL_SUITE", *line.split(), "--warm-up=0", "--cache=hot")
        timed = calls_in(result)[-130:]
        self.assertEqual(timed[100:], timed[:30])
        self.assertGreater(len(set(timed)), 50)
        self.assertTrue(all(1000 <= size <= 1200 for size in timed))
        self.assertAlmostEqual(rows_of(result)[0]["flops"] * 130, sum(timed))

    def test_dynamic_shapes_follow_their_options(self):
        self.assertEqual(set(calls_in(self.passes("shrinking size=1200 --no-dynamic"))), {1200})
        first = calls_in(self.passes("shrinking size=1200"))
        self.assertNotEqual(calls_in(self.passes("shrinking size=1200 --seed 2")), first)
        self.assertLess(min(calls_in(self.passes("shrinking size=1200 --dynamic-range 9"))), 1000)
        self.assertIn("only shrink", bench(ON_CPU + "growing size=9").stdout)

    def test_what_cannot_run_is_skipped_in_any_format(self):
        line = "gemm m=2 n=2 k=2 dtype=tf32 gemm m=2 n=2 k=2 --benchmark_repetitions=2 --format=csv"
        result = bench(ON_CPU + line)
        self.assertEqual(result.returncode, 0, result.stderr)
        rows = list(csv.DictReader(result.stdout.splitlines()))
        self.assertIn("skipped: a CPU has no tf32", rows[0]["error_message"])
        self.assertEqual(float(rows[2]["flops"]), 16)
        self.assertEqual(bench(ON_CPU + "gemm m=2 n=2 k=2 --type tf32").returncode, 3)

    def test_the_adapter_uses_the_time_of_a_plain_benchmark(self):
        (row,) = rows_of(bench("--backend=cpu --benchmark_filter=plain_benchmark --format=json"))
        self.assertAlmostEqual(row["GFLOP/s"], 1000)
        self.assertAlmostEqual(row["sol_GB/s"], 6)
        self.assertAlmostEqual(row["roofline_share"], 0.25)
        self.assertAlmostEqual(row["predict_ratio"], row["predicted_us"] / 2000)

    def test_bad_usage_names_its_cause(self):
        for line, cause in (
            ("--mode bwd", "fwd, both"),
            ("--mode", "--mode"),
            ("--device --unfused", "--device needs a value"),
            ("--fused=perhaps", "--fused"),
            ("--unfused=" + "9" * 30, "see --help"),
            ("--seed x", "--seed: 'x'"),
            ("--mood=fwd", "nearest: mode"),
            ("--timer graph", "--backend cuda"),
            ("--dynamic-range 0.5", "at least 1"),
            ("--threads 0", "threads must be"),
            ("gem", "nearest: gemm"),
            ("gemm m=2 n=2", "missing k"),
            ("bias_gelu rows=2", "missing width"),
            ("m=2", "name before it"),
            ("--benchmark_format=xml", "table, json, csv"),
            ("--benchmark_out_format=xml", "bad value"),
            ("--backend=tpu", "abacus"),
            ("--benchmark_repeats=2", "--benchmark_repeats"),
            ("--benchmark_filter=nothing", "no benchmark"),
        ):
            result = bench(ON_CPU + line)
            self.assertEqual(result.returncode, 2, line)
            self.assertIn(cause, result.stderr)

    @unittest.skipUnless("program" in PARTS, "needs the opcost program with simdjson")
    def test_compare_reads_what_bench_writes(self):
        with tempfile.TemporaryDirectory() as folder:
            old, new = Path(folder, "old.json"), Path(folder, "new.json")
            line = ON_CPU + "gemm m=8 n=8 k=8 --benchmark_repetitions=3"
            made = run("OPCOST_PROGRAM", "bench", *QUICK, *line.split(), f"--benchmark_out={old}")
            self.assertEqual(made.returncode, 0, made.stderr)
            self.assertEqual(run("OPCOST_PROGRAM", "compare", old, old).returncode, 0)

            document = json.loads(old.read_text())
            for row in document["benchmarks"]:
                row["real_time"] *= 1000
            new.write_text(json.dumps(document))
            slower = run("OPCOST_PROGRAM", "compare", old, new, "--format", "json")
            self.assertEqual(slower.returncode, 1)
            self.assertAlmostEqual(rows_of(slower)[0]["change"], 999)
            lenient = run("OPCOST_PROGRAM", "compare", old, new, "--threshold", "100000%")
            self.assertEqual(lenient.returncode, 0)
            self.assertIn("slower", lenient.stdout)
            self.assertEqual(run("OPCOST_PROGRAM", "compare", old).returncode, 2)


class OnAUsersBackend(unittest.TestCase):
    """That of trial_backend.cpp, whose kernels take a microsecond for each byte that they write."""

    ONLY = "--backend=abacus --benchmark_filter=-plain_benchmark "

    def rows(self, line):
        result = bench(self.ONLY + "--format=json " + line)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("(0 of them not checked)", result.stderr)
        return rows_of(result)

    def test_each_step_of_a_chain_is_checked_and_timed_as_a_kernel(self):
        (row,) = self.rows("linear_gelu m=3 n=5 k=7 --print-kernel")
        self.assertTrue(row["name"].startswith("abacus/linear_gelu/fwd/wooden/m:3/n:5/k:7/f32/"))
        self.assertEqual((row["label"].count("->"), row["flops"]), (1, 210))
        self.assertAlmostEqual(row["real_time"], 2 * 60)
        (row,) = self.rows("linear_gelu m=3 n=5 k=7 --unfused --iterations=200000")
        self.assertAlmostEqual(row["real_time"], 3 * 60)

    def test_backward_passes_and_dynamic_shapes_are_timed(self):
        (row,) = self.rows("gemm m=3 n=5 k=7 --mode=both")
        self.assertAlmostEqual(row["real_time"], 4 * (15 + 21 + 35))
        # A product with k = 2 writes a byte for each FLOP, whatever m is drawn.
        (row,) = self.rows("dynamic_gemm m=90 n=1 k=2 --iterations=130")
        self.assertLess(row["flops"], 360)
        self.assertAlmostEqual(row["real_time"], row["flops"])

    def test_a_wrong_output_fails_and_a_missing_kernel_is_skipped(self):
        line = "softmax dims=4x8 conv batch=1 c_in=1 c_out=1 input=3x3 kernel=1"
        result = bench(self.ONLY + line)
        self.assertEqual(result.returncode, 1)
        self.assertIn("skipped: too few beads", result.stdout)
        self.assertIn("1 skipped, 1 with wrong output", result.stderr)

    def test_it_gets_only_the_options_that_it_has(self):
        result = bench(self.ONLY + "gemm m=1 n=1 k=1 --threads=2 --format=json")
        self.assertEqual(json.loads(result.stdout)["context"]["opcost_hands"], "2")
        for option in ("gpu=0", "timer=wall"):
            result = bench(f"{self.ONLY} gemm m=1 n=1 k=1 --{option}")
            self.assertEqual(result.returncode, 2)
            self.assertIn(option.split("=")[0], result.stderr)
        self.assertRegex(bench("--help").stdout, "Backends:.*abacus")

    def test_without_limits_there_is_a_time_but_no_bound(self):
        line = self.ONLY + "gemm m=3 n=5 k=7 --iterations=3 --format=json"
        result = run("OPCOST_TRIAL_SUITE", *line.split())
        self.assertIn("no roofline", result.stderr)
        (row,) = rows_of(result)
        self.assertAlmostEqual(row["real_time"], 60)
        self.assertNotIn("bound_us", row)


@unittest.skipUnless("cuda" in PARTS, "needs the CUDA headers")
class OnTheFakeGpu(unittest.TestCase):
    def test_the_built_in_benchmarks_pass_their_checks(self):
        chosen = SMALL + SMALL_OTHERS if "cudnn" in PARTS else SMALL
        for choice in ("--timer=graph", "--timer=events", "--unfused", "--mode=both"):
            line = f"--backend=cuda --type=f16 --benchmark_filter=^nvidia {chosen} {choice}"
            result = bench(line)
            self.assertEqual(result.returncode, 0, result.stdout)
            self.assertIn("(0 of them not checked)", result.stderr)
            if "timer" in choice:
                self.assertIn(" 0 skipped", result.stderr, result.stdout)

    def test_every_default_configuration_is_valid(self):
        names = bench("--backend=cuda --benchmark_list_tests").stdout
        self.assertIn("nvidia/gemm/fwd/Imaginary-GPU-8-SMs/m:2048/n:14336/k:4096/f32", names)

    def test_a_host_kernel_is_not_given_device_pointers(self):
        result = bench("--backend=cuda referenced size=9")
        self.assertEqual((result.returncode, calls_in(result)), (3, []))
        self.assertIn("nothing to run on --backend cuda", result.stderr)


if __name__ == "__main__":
    unittest.main()
