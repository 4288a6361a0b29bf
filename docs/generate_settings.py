"""Rewrite the tables in settings.md from the package's table of settings: python docs/generate_settings.py"""

from collections.abc import Iterator
from pathlib import Path

from embeddings.models.kinds import KINDS
from embeddings.models.settings import BY_EFFORT, FOR_RECOMMENDING, GROUPS, OPTIONS, SETTINGS

PAGE = Path(__file__).with_name("settings.md")
_MARK = "<!-- The rest of this page is generated. -->\n"
_HEADER = "| setting and default | meaning | notes |", "|---|---|---|"


def regenerated(page: str) -> str:
    return page.partition(_MARK)[0] + _MARK + "".join(f"{line}\n" for line in _tables())


def _tables() -> Iterator[str]:
    for group in GROUPS:
        yield from ("", f"## {group.capitalize()}", "", *_HEADER)
        for name, row in SETTINGS.items():
            if row.group == group:
                shown = name if row.default in (None, (), {}) else f"{name}={row.default!r}".replace("'", '"')
                yield f"| `{shown}` | {row.help} | {' '.join(_notes(name))} |"


def _notes(name: str) -> Iterator[str]:
    row = SETTINGS[name]
    if row.type.choices:
        yield "The names are " + ", ".join(f'`"{choice}"`' for choice in row.type.choices) + "."
    takers = [
        kind.name
        for kind in KINDS.values()
        if kind.takes(name) or (name in OPTIONS and name not in kind.lacks)
    ]
    others = [kind for kind in KINDS if kind not in takers]
    if name in OPTIONS:
        yield "Saved option." if row.stored else "Option."
    if others and len(takers) <= len(others):
        yield f"Only in {' and '.join(takers)}."
    elif others:
        yield f"Not in {' or '.join(others)}."
    own = [f"{kind.defaults[name]} in {kind.name}" for kind in KINDS.values() if name in kind.defaults]
    if name in FOR_RECOMMENDING:
        own.append(f"{FOR_RECOMMENDING[name]} for an event log")
    if own:
        yield f"The default is {', and '.join(own)}."
    if name in BY_EFFORT:
        yield "`effort` can choose it."
    if row.requires:
        yield "Needs " + " or ".join(f"`{other}`" for other in row.requires) + "."
    if row.fixed:
        yield "Fixed."


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text("utf-8")), "utf-8")
