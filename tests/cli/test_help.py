import argparse
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import output_of

COMMANDS = re.findall(r"^ {4}(\w+)", output_of("--help"), re.MULTILINE)
REFERENCE = Path(__file__).parents[2] / "docs" / "commands.md"
GENERATOR = runpy.run_path(str(REFERENCE.with_name("generate_commands.py")))
FLAG = r"(?<![\w-])--?[a-z][a-z0-9-]*"
ASK_FOR_HELP = """
import contextlib, runpy, sys
before = set(sys.modules)
for words in [[], *([name] for name in sys.argv[1:])]:
    sys.argv[1:] = [*words, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("embeddings", run_name="__main__")
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(sorted(name for name in loaded - set(sys.stdlib_module_names) if not name.startswith("_")))
"""


def flags_of(command):
    """The flags of a command, by the title of their group."""
    return {
        title: {flag for action in actions for flag in action.option_strings} - {"-h", "--help"}
        for title, actions in GENERATOR["groups_of"](command).items()
    }


def test_help_loads_nothing_beyond_the_standard_library():
    out = subprocess.run(
        [sys.executable, "-c", ASK_FOR_HELP, *COMMANDS], capture_output=True, text=True, check=True
    ).stdout
    assert out.count("usage: embeddings") == len(COMMANDS) + 1
    assert out.splitlines()[-1] == "['embeddings']"


def test_the_reference_is_current():
    page = REFERENCE.read_text(encoding="utf-8")
    assert GENERATOR["regenerated"](page) == page, "Run python docs/generate_commands.py"


def test_a_list_is_rewritten_and_the_text_around_it_kept():
    before, flags, after = GENERATOR["regenerated"]("A\n\n<!-- export -->\n- stale\n\nB\n").split("\n\n")
    assert (before, after) == ("A", "B\n") and "stale" not in flags
    assert "- `--documents`: write the document vectors" in flags


@pytest.mark.parametrize("command", COMMANDS)
def test_every_argument_is_described_with_its_default(command):
    for actions in GENERATOR["groups_of"](command).values():
        for action in actions:
            assert action.help, action.dest
            if action.default and action.default != argparse.SUPPRESS:
                assert "(default: " in action.help, action.dest


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_reference(command):
    """Under the command's heading, under one named after the flag's group, or among the shared flags."""
    sections = dict(part.split("\n", 1) for part in REFERENCE.read_text(encoding="utf-8").split("\n## "))
    listed = {title.lower(): set(re.findall(FLAG, text)) for title, text in sections.items()}
    shared = set(re.findall(r"^- `(--[a-z]+)", sections["# Commands"], re.MULTILINE))
    shared |= listed["reading the table"]
    for title, flags in flags_of(command).items():
        found = listed[command] | listed.get(title, set()) | shared
        assert {flag for flag in flags - found if flag.replace("--no-", "--") not in found} == set()


def test_the_reference_has_no_flag_that_is_gone():
    known = {flag for command in COMMANDS for flags in flags_of(command).values() for flag in flags}
    assert set(re.findall(FLAG, REFERENCE.read_text(encoding="utf-8"))) - known <= {"--help"}
