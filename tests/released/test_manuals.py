"""The Python examples in the manuals of earlier releases still run. Each file holds those of one page."""

import pytest

from tests import test_docs

PRESENT = {"\n".join(test_docs.examples(page)) for page in test_docs.PAGES}  # test_docs runs these
PROGRAMS = sorted((test_docs.ROOT / "tests" / "data" / "manuals").glob("*.txt"))


def test_no_program_is_missing():
    assert len(PROGRAMS) == 21


@pytest.mark.parametrize(
    "path", [path for path in PROGRAMS if path.read_text("utf-8") not in PRESENT], ids=lambda path: path.stem
)
def test_it_still_runs(path, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\n{path.read_text('utf-8')}```\n", "utf-8")
    (folder := tmp_path / "empty").mkdir()
    test_docs.test_examples_run(page, folder)
