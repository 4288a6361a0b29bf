"""Making and saving pictures without pyplot, so that they need no display."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from embeddings._extras import require
from embeddings._messages import warn
from embeddings.errors import SettingError
from embeddings.io.output import atomic_write
from embeddings.io.tables.escaping import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_LONGEST_LABEL = 30


def new_figure(path: str) -> "Figure":
    """Fails, before any long work, if there is no way to write `path`."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise SettingError(f"The picture's name must end in {', '.join(_FORMATS)}; {path} does not.")
    return require("matplotlib.figure", "plot", "Plotting").Figure(dpi=130, layout="constrained")


def save_figure(figure: "Figure", path: str) -> None:
    suffix = Path(path).suffix.lower()[1:]
    # In an SVG the labels stay text, which the viewer draws with its own fonts.
    settings = require("matplotlib", "plot", "Plotting").rc_context({"svg.fonttype": "none"})
    with settings, warnings.catch_warnings(record=True, action="always") as caught, atomic_write(path) as out:
        figure.savefig(out, format=suffix)
    if suffix != "svg" and any("missing from" in str(warning.message) for warning in caught):
        warn("The font lacks some of the labels' letters. Write an .svg, or set font.family in matplotlibrc.")


def short_label(key: object) -> str:
    text = printable(key)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
