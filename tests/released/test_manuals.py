"""The examples in the manuals of earlier releases still run. Each file holds those of one page."""

import pytest

from tests.manual import PAGES, ROOT, python_program, run_python, run_shell, shell_program

PRESENT = {program(page) for page in PAGES for program in (python_program, shell_program)}  # in test_docs.py
FOLDER = ROOT / "tests" / "data" / "manuals"


def programs(pattern):
    texts = {path.stem: path.read_text("utf-8") for path in sorted(FOLDER.glob(pattern))}
    return [pytest.param(text, id=name) for name, text in texts.items() if text not in PRESENT]


def test_no_program_is_missing():
    assert [len(list(FOLDER.glob(pattern))) for pattern in ("*.txt", "*.sh")] == [21, 14]


@pytest.mark.exhaustive
@pytest.mark.parametrize("program", programs("*.txt"))
def test_python_examples_still_run(program, tmp_path):
    run_python(program, tmp_path)


@pytest.mark.exhaustive
@pytest.mark.parametrize("program", programs("*.sh"))
def test_shell_examples_still_run(program, tmp_path, readers_files):
    run_shell(program, tmp_path, readers_files)
