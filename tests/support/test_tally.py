"""The count of passed, failed and skipped cases, from the output of a real doctest program."""

import os
import subprocess
import unittest

from tally import counts


def tally_of(*flags, **environment):
    run = subprocess.run(
        [os.environ["OPCOST_TALLIED"], *flags],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )
    return counts("OK" if run.returncode == 0 else "FAIL", run.stdout), run.stdout


class Tally(unittest.TestCase):
    def test_a_case_without_its_reference_data_is_skipped_and_named(self):
        found, output = tally_of("--test-case=sound*", OPCOST_SHARED_DIR="/nowhere")
        self.assertEqual(found, (1, 0, 1))
        self.assertIn("[skipped] sound, with data: needs the reference data", output)

    def test_with_its_data_it_runs(self):
        here = os.path.dirname(os.path.abspath(__file__))
        self.assertEqual(tally_of("--test-case=sound*", OPCOST_SHARED_DIR=here)[0], (2, 0, 0))

    def test_a_case_that_is_filtered_out_is_not_counted(self):
        self.assertEqual(tally_of("--test-case=wrong", OPCOST_SHARED_DIR="/nowhere")[0], (0, 1, 0))

    def test_a_filter_that_matches_nothing_fails_unless_it_matched_skipped_cases(self):
        self.assertEqual(tally_of("--test-case=absent")[0], (0, 1, 0))
        self.assertEqual(tally_of("--test-case=*data", OPCOST_SHARED_DIR="/nowhere")[0], (0, 0, 1))


if __name__ == "__main__":
    unittest.main()
