"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest

from tests.manual import PAGES, ROOT, python_program, run_python, run_shell, shell_program, shown_output

# Their examples print the same in every run.
EXACT = ["input.md", "file-detection.md", "logs.md", "vocabulary.md", "pipeline.md", "phrases.md"]


def pages_with(program, quick=()):
    return [
        pytest.param(page, id=page.name, marks=() if page.name in quick else pytest.mark.exhaustive)
        for page in PAGES
        if program(page)
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages_with(python_program, quick=["README.md", *EXACT]))
def test_python_examples_run(page, tmp_path):
    printed = run_python(python_program(page), tmp_path)
    if page.parent.name == "docs" and page.name in EXACT:
        assert printed == shown_output(page)


@pytest.mark.parametrize("page", pages_with(shell_program))
def test_shell_examples_run(page, tmp_path, readers_files):
    run_shell(shell_program(page), tmp_path, readers_files)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_page_of_settings_is_current():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    regenerated = runpy.run_path(str(ROOT / "docs" / "generate_settings.py"))["regenerated"]
    assert regenerated(page) == page, "Run python docs/generate_settings.py"
    assert "| `window=5` | the number of context words" in page and " 8 in PositionalCBOW. |" in page
