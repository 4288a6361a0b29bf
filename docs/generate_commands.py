"""Rewrite the lists of flags in commands.md from the parsers: python docs/generate_commands.py

A list follows a line `<!-- COMMAND -->`, up to the next blank line. A group of flags that has a line
`<!-- COMMAND: GROUP -->` is listed there, and left out of every command's own list. Lists are built from the
arguments themselves, since the layout of --help varies by Python.
"""

import argparse
import re
from pathlib import Path

from embeddings.cli.main import build_parser

PAGE = Path(__file__).with_name("commands.md")
# The page explains these once, for all commands.
_SHARED = ("--help", "--json", "--device", "--supply")
_TABLE_FLAGS = ("--encoding", "--errors", "--delimiter", "--no-header", "--on-error")
_LIST = re.compile(r"^(<!-- (\w+)(?:: (.+))? -->\n)(?:.+\n)*", re.MULTILINE)


def groups_of(command: str) -> dict[str | None, list[argparse.Action]]:
    """A command's arguments by their group's title up to any comma, which is None for those in no group."""
    parser = build_parser([command])._subparsers._group_actions[0].choices[command]
    positional, optional, *titled = parser._action_groups
    own = {None: positional._group_actions + optional._group_actions}
    return own | {group.title.partition(",")[0]: group._group_actions for group in titled}


def regenerated(page: str) -> str:
    apart = {found[3] for found in _LIST.finditer(page) if found[3]}
    return _LIST.sub(lambda found: found[1] + _list(found[2], found[3], apart), page)


def _list(command: str, group: str | None, apart: set[str]) -> str:
    groups = groups_of(command)
    titles = [group] if group else [title for title in groups if title not in apart]
    actions = [action for title in titles for action in groups[title]]
    usage = " ".join([command, *(_spelling(action) for action in actions if not action.option_strings)])
    lines = [] if group else [f"Usage: `embeddings {usage} [flags]`"]
    for action in actions:
        flag = "".join(_flags(action)[-1:])
        if flag not in _SHARED and (group or flag not in _TABLE_FLAGS):
            lines.append(f"- `{_spelling(action)}`: {_meaning(action)}")
    return "".join(f"{line}\n" for line in lines)


def _flags(action: argparse.Action) -> list[str]:
    return list(action.option_strings[: 1 if isinstance(action, argparse.BooleanOptionalAction) else None])


def _spelling(action: argparse.Action) -> str:
    choices = action.choices and "{" + ",".join(action.choices) + "}"
    name = action.metavar or choices or action.dest.upper()
    value = {0: "", "?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(action.nargs, name)
    return f"{', '.join(_flags(action))} {value}".strip()


def _meaning(action: argparse.Action) -> str:
    text = (action.help or "").replace("%%", "%")
    if isinstance(action, argparse._AppendAction) and action.nargs is None and "repeat" not in text:
        text = re.sub(r"(?= \(default: )|$", "; may be repeated", text, count=1)
    if action.required and action.option_strings:
        text += " (required)"
    return re.sub(r"(?<![\w`])(--effort none|--model \w+|--[a-z][\w-]*|__label__NAME)", r"`\1`", text).strip()


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text("utf-8")), "utf-8")
