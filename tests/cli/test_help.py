import re
import subprocess
import sys
from pathlib import Path

import pytest

from embeddings.cli.main import COMMANDS, build_parser

REFERENCE = Path(__file__).parents[2] / "docs" / "commands.md"
FLAG = r"(?<![\w-])--?[a-z][a-z0-9-]*"
ASK_FOR_HELP = """
import contextlib, sys
before = set(sys.modules)
from embeddings.cli.main import COMMANDS, main
for words in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(sorted(name for name in loaded - set(sys.stdlib_module_names) if not name.startswith("_")))
"""


def flags_of(command):
    """The flags of a command, by the title of their group."""
    parser = build_parser([command])._subparsers._group_actions[0].choices[command]
    return {
        group.title: {flag for action in group._group_actions for flag in action.option_strings}
        - {"-h", "--help"}
        for group in parser._action_groups
    }


def test_help_loads_nothing_beyond_the_standard_library():
    out = subprocess.run(
        [sys.executable, "-c", ASK_FOR_HELP], capture_output=True, text=True, check=True
    ).stdout
    assert out.count("usage: embeddings") == len(COMMANDS) + 1
    assert out.splitlines()[-1] == "['embeddings']"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_reference(command):
    """Under the command's own heading, or under one that is named after the flag's group."""
    sections = dict(part.split("\n", 1) for part in REFERENCE.read_text(encoding="utf-8").split("\n## "))
    listed = {title.lower(): set(re.findall(FLAG, text)) for title, text in sections.items()}
    for title, flags in flags_of(command).items():
        found = listed[command] | listed.get(title.partition(",")[0], set())
        assert {flag for flag in flags - found if flag.replace("--no-", "--") not in found} == set()


def test_the_reference_has_no_flag_that_is_gone():
    known = {flag for command in COMMANDS for flags in flags_of(command).values() for flag in flags}
    assert set(re.findall(FLAG, REFERENCE.read_text(encoding="utf-8"))) - known <= {"--help"}
