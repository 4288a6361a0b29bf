"""Rewrite the lists of flags in commands.md from the parsers: python docs/generate_commands.py

A list follows a line `<!-- COMMAND -->`, up to the next blank line. A group of flags that several commands
share is listed once, after `<!-- COMMAND: GROUP -->`. Lists are built from the arguments themselves, since
the layout of --help varies by Python.
"""

import argparse
import re
import textwrap
from pathlib import Path

from embeddings.cli.main import build_parser

PAGE = Path(__file__).with_name("commands.md")
# The page explains these once, for all commands.
_SHARED = ("--help", "--json", "--device", "--supply")
_TABLE_FLAGS = ("--encoding", "--errors", "--delimiter", "--no-header", "--on-error")
# By command or group, the sections that explain its Python keywords. A flag named after one is only named.
_EXPLAINED_IN = {
    "train": ("settings.md#settings",),
    "vocab": ("input.md#the-vocabulary",),
    "infer": ("api.md#doc2vec",),
    "compare": ("vectors.md#comparing", "settings.md#settings"),
    "export": ("vectors.md#export", "vectors.md#small-files"),
    "fit": ("scoring.md#fitting", "classifying.md#settings"),
    "regress": ("scoring.md#best-subsets",),
    "reading the corpus": ("input.md#settings",),
    "pipeline steps": ("pipeline.md#steps", "pipeline.md#empty-tokens"),
    "phrases": ("pipeline.md#phrases",),
}
# These are written otherwise than their keywords are, or only share a name with something there.
_ALWAYS_DESCRIBED = (
    *("--freeze", "--label-sample", "--segmenter", "--phrases", "--where"),
    *("--model", "--columns", "--old", "--new", "--plot", "--topn", "--embeddings", "--kind"),
    "--subwords",
)
_LIST = re.compile(r"^(<!-- (\w+)(?:: (.+))? -->\n)(?:.+\n)*", re.MULTILINE)


def groups_of(command: str) -> dict[str | None, list[argparse.Action]]:
    """A command's arguments by their group's title up to any comma, which is None for those in no group."""
    parser = build_parser([command])._subparsers._group_actions[0].choices[command]
    positional, optional, *titled = parser._action_groups
    own = {None: positional._group_actions + optional._group_actions}
    return own | {group.title.partition(",")[0]: group._group_actions for group in titled}


def regenerated(page: str) -> str:
    shared = {found[3] for found in _LIST.finditer(page) if found[3]}
    return _LIST.sub(lambda found: found[1] + _list(found[2], found[3], shared), page)


def _list(command: str, group: str | None, shared: set[str]) -> str:
    groups = groups_of(command)
    titles = [group] if group else [title for title in groups if title not in shared]
    actions = [action for title in titles for action in groups[title]]
    usage = " ".join([command, *(_spelling(action) for action in actions if not action.option_strings)])
    lines = [] if group else [f"`embeddings {usage}`"]
    explained = {link: _names_in(link) for link in _EXPLAINED_IN.get(group or command, ())}
    named: dict[str, list[str]] = {link: [] for link in explained}
    for action in actions:
        flags = _flags(action)
        if not flags or flags[-1] in _SHARED or (flags[-1] in _TABLE_FLAGS and not group):
            continue
        link = next((link for link, (_, names) in explained.items() if _bare(flags[-1]) in names), None)
        if link and flags[-1] not in _ALWAYS_DESCRIBED:
            named[link].append(f"`{flags[-1]}`")
        else:
            lines.append(f"- `{_spelling(action)}`: {_meaning(action)}")
    for link, flags in named.items():
        line = f"- See [{explained[link][0]}]({link}) for {', '.join(flags)}"
        lines += textwrap.wrap(line, 120, subsequent_indent="  ", break_on_hyphens=False) if flags else []
    return "".join(f"{line}\n" for line in lines)


def _names_in(link: str) -> tuple[str, set[str]]:
    """A section's heading, and the names that it shows as code, its subsections included."""
    page, anchor = link.split("#")
    text = re.sub(r"```.*?```", "", PAGE.with_name(page).read_text("utf-8"), flags=re.DOTALL)
    heading = anchor.replace("-", " ")
    found = re.search(
        rf"^(#+) ({heading})\n(.*?)(?=^(?!\1#)#|\Z)", text, re.MULTILINE | re.DOTALL | re.IGNORECASE
    )
    spans = re.findall(r"`([^`]+)`", found[3])
    return found[2], {
        _bare(name) for span in spans for name in re.findall(r"(?:^|[(,] ?)(\w+)(?=$|[=(,)])", span)
    }


def _bare(name: str) -> str:
    """The same for --strip-markup and StripMarkup, and for --phrase-min-count and min_count."""
    return re.sub("^--phrase-|[-_]", "", name).lower()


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
        text += "; repeatable"
    default = " ".join(map(str, action.default)) if isinstance(action.default, list) else str(action.default)
    if action.default and action.default != argparse.SUPPRESS and default not in text:
        text += f" ({default})"
    text = re.sub("^default: (.+)", r"(\1)", text).replace("(default: ", "(")
    return re.sub(r"(?<![\w`])(--[a-z][\w-]*)", r"`\1`", text).strip()


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text("utf-8")), "utf-8")
