"""The manual's code compiles, and its links lead somewhere."""

import re
import unittest
from pathlib import Path

from compiler import errors_of, is_built

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)
AT_NAMESPACE_SCOPE = re.compile(r"^(int main|struct|class|template|namespace)\b", re.MULTILINE)


def squeezed(code):
    return "".join(INCLUDE.sub("", code).split())


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


class Manual(unittest.TestCase):
    def test_each_block_is_from_an_example_or_compiles(self):
        examples = [squeezed(path.read_text()) for path in (ROOT / "examples").glob("*.c*")]
        includes, bodies = set(), []
        for page in PAGES:
            text = page.read_text()
            for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
                if any(squeezed(block[1]) in example for example in examples):
                    continue
                if not all(map(is_built, INCLUDE.findall(block[1]))):
                    continue
                includes.update(INCLUDE.findall(block[1]))
                line = text.count("\n", 0, block.start(1)) + 1
                code = f'#line {line} "{page.name}"\n' + INCLUDE.sub("\n", block[1])
                opening = "namespace b{} {{" if AT_NAMESPACE_SCOPE.search(code) else "void b{}() {{"
                bodies.append(f"{opening.format(len(bodies))}\n{code}}}\n")
        self.assertTrue(bodies)
        self.assertIsNone(errors_of("".join([*sorted(includes), *bodies])))

    def test_each_link_leads_to_a_file_and_its_heading(self):
        for page in PAGES:
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
                target = page.parent / file if file else page
                self.assertTrue(target.exists(), f"{page.name}: {file}")
                if anchor:
                    self.assertIn(anchor, anchors_of(target), f"{page.name}: {file}")

    def test_each_header_that_is_named_exists(self):
        library = ROOT / "include" / "opcost"
        folders = "|".join(path.name for path in library.iterdir() if path.is_dir())
        for page in PAGES:
            for header in re.findall(
                rf"[`<](?:opcost/)?((?:{folders})/[\w/]+\.hpp)", page.read_text()
            ):
                self.assertTrue((library / header).exists(), f"{page.name}: {header}")


if __name__ == "__main__":
    unittest.main()
