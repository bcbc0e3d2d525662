"""Adds up Meson test logs into one line, counting each doctest or unittest case as a test."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

DOCTEST_TOTALS = re.compile(r"test cases:\s*\d+ \|\s*(\d+) passed \|\s*(\d+) failed")
UNITTEST_TOTAL = re.compile(r"^Ran (\d+) tests?", re.MULTILINE)
UNITTEST_SKIPS = re.compile(r"^OK \(skipped=(\d+)\)", re.MULTILINE)
SKIPPED_CASE = re.compile(r"^\[skipped\] .*: (needs .*)", re.MULTILINE)
# From a case that finds out only as it runs, and that doctest counts as passed.
SKIP_MESSAGE = re.compile(r"MESSAGE: (skipped.*)")


def counts(result: str, output: str) -> tuple[int, int, int]:
    """Passed, failed and skipped cases of one test program."""
    if result == "SKIP":
        return 0, 0, 1
    broken = int(result not in ("OK", "EXPECTEDFAIL"))
    if result == "OK" and (ran := UNITTEST_TOTAL.search(output)):
        skipped = int(found[1]) if (found := UNITTEST_SKIPS.search(output)) else 0
        return int(ran[1]) - skipped, 0, skipped
    if result != "EXPECTEDFAIL" and (cases := DOCTEST_TOTALS.findall(output)):
        passed, failed = map(int, cases[-1])
        given_up = min(len(SKIP_MESSAGE.findall(output)), passed)
        skipped = given_up + len(SKIPPED_CASE.findall(output))
        # A filter that matches nothing is a broken suite.
        return passed - given_up, failed or broken or int(passed + skipped == 0), skipped
    return 1 - broken, broken, 0


def main(logs: list[str]) -> int:
    passed = failed = skipped = 0
    for log in map(Path, logs):
        if not log.is_file():
            print(f"no test log at {log}")
            failed += 1
            continue
        for line in log.read_text(errors="replace").splitlines():
            entry = json.loads(line)
            output = entry.get("stdout", "") + entry.get("stderr", "")
            for reason in sorted(set(SKIP_MESSAGE.findall(output))):
                print(f"{entry['name']}: {reason}")
            for reason, cases in Counter(SKIPPED_CASE.findall(output)).items():
                print(f"{entry['name']}: {cases} skipped: {reason}")
            good, bad, left_out = counts(entry["result"], output)
            passed, failed, skipped = passed + good, failed + bad, skipped + left_out
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
