"""Pictures of a history, of vectors and of change."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._extras import require
from embeddings._messages import setting
from embeddings._types import Key
from embeddings.errors import InputError
from embeddings.io.figures import short_label
from embeddings.io.tables.escaping import printable
from embeddings.scoring.neighbours.cosines import unit
from embeddings.training.history import HistoryRecord
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import storage_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MOST_POINTS, MOST_CHANGES = 5000, 200
_PANELS = {
    "loss": "loss",
    "score": "validation score",
    "rate": "learning rate",
    "words_per_second": "words a second",
}
_LABEL_POINTS = 9
# Where a label may stand, in order of preference: a direction from its point, at a distance in points.
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_DISTANCES = (4, 12, 22, 34)


def draw_history(figure: "Figure", history: list[HistoryRecord], title: str) -> None:
    """A panel for each measure that the history holds."""
    epochs, series = _epochs_so_far(history), {}
    for name, label in _PANELS.items():
        records: Iterable[tuple[float, Mapping[str, Any]]] = zip(epochs, history, strict=True)
        if points := [(epoch, record[name]) for epoch, record in records if record.get(name) is not None]:
            series[label] = points
    figure.set_size_inches(8, 0.8 + 1.9 * len(series))
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for axes, (label, points) in zip(panels, series.items(), strict=True):
        axes.plot(*zip(*points, strict=True), marker="o" if len(points) <= 60 else None, markersize=4)
        if label == _PANELS["score"] and any(baselines := [record.get("baseline") for record in history]):
            axes.plot(epochs, np.array(baselines, float), "_--", color="grey", label="popularity")
            axes.legend()
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
        if label in (_PANELS["rate"], _PANELS["words_per_second"]):
            axes.set_ylim(0, 1.1 * max(value for _, value in points) or 1)
        if label == _PANELS["words_per_second"]:
            axes.yaxis.set_major_formatter("{x:,.0f}")
    panels[-1].set_xlabel("epochs trained")
    panels[-1].xaxis.get_major_locator().set_params(integer=epochs[-1] >= 2)
    figure.align_ylabels()
    figure.suptitle(f"Training of {printable(title)}", parse_math=False)


def draw_positions(figure: "Figure", weights: np.ndarray, title: str) -> None:
    """Each place's weight in each dimension, and their mean size."""
    window = len(weights) // 2
    places = np.r_[-window:0, 1 : window + 1]
    nearness = np.abs(weights[window - 1 : window + 1]).sum(axis=0) / (np.abs(weights).sum(axis=0) + 1e-30)
    shown = np.insert(weights[:, np.argsort(-nearness)].astype(float), window, np.nan, axis=0)
    figure.set_size_inches(8, 6.5)
    above, below = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    above.bar(places, np.abs(weights).mean(axis=1))
    above.set_ylabel("mean size")
    limit, extent = np.abs(weights).max(), (-window - 0.5, window + 0.5, weights.shape[1], 0)
    image = below.imshow(
        shown.T, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent, interpolation="none"
    )
    below.set(xlabel="place beside the centre word", ylabel="dimensions, the most local first")
    below.xaxis.get_major_locator().set_params(integer=True)
    figure.colorbar(image, label="weight")
    figure.suptitle(f"Position weights of {printable(title)}", parse_math=False)


def draw_map(
    figure: "Figure", vectors: KeyedVectors, keys: list[Key], neighbours: int, method: str, title: str
) -> None:
    """A point for each key. With `neighbours`, each is bold, and so many nearest join it in its colour."""
    storage_of(vectors).require_trained()
    groups: Mapping[Key, Key | None] = (
        _neighbourhoods(vectors, keys, neighbours) if neighbours else dict.fromkeys(keys)
    )
    if not 2 <= len(groups) <= MOST_POINTS:
        raise InputError(f"A map takes from 2 to {MOST_POINTS:,} keys, and this one has {len(groups):,}.")
    points, axis_names = _flatten(unit(storage_of(vectors).vectors_of(groups)).astype(np.float64), method)
    shades = {group: f"C{number}" for number, group in enumerate(dict.fromkeys(groups.values()))}
    figure.set_size_inches(11, 8.5)
    axes = figure.subplots()
    sizes = [45 if key == group else 14 for key, group in groups.items()]
    colours = [shades[group] for group in groups.values()]
    axes.scatter(points[:, 0], points[:, 1], s=sizes, c=colours, linewidths=0)
    axes.set(xlabel=axis_names[0], ylabel=axis_names[1], xticks=[], yticks=[])
    axes.margins(0.08)
    axes.set_title(f"{len(points):,} vectors of {printable(title)}", parse_math=False)
    with warnings.catch_warnings(action="ignore"):  # save_figure reports missing glyphs, once
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # the labels are placed for this layout
        hidden = _place_labels(axes, points, groups)
    if hidden:
        note = f"{hidden:,} labels left out for room"
        axes.set_title(note, loc="right", fontsize=_LABEL_POINTS, color="grey")
        logger.info("%s. Map fewer keys, or try %s.", note, setting("method", "tsne"))


def draw_changes(figure: "Figure", changes: list[Any], topn: int) -> None:
    """The first words' intervals beside their controls, and all words by how often they occur."""
    first, (blue, grey) = changes[:topn], ("#1f6fb2", "#9aa3ad")
    figure.set_size_inches(11, max(4.5, 1.4 + 0.24 * len(first)))
    ranks, cloud = figure.subplots(1, 2)
    places, middles = range(len(first)), [each.change for each in first]
    ranks.hlines(places, [each.low for each in first], [each.high for each in first], color=blue)
    meaning = "old against new, with its interval over training seeds, not over documents"
    ranks.scatter(middles, places, s=22, color=blue, label=meaning)
    ranks.scatter([each.control for each in first], places, s=22, color=grey, label="documents shuffled")
    ranks.set_yticks(places, [short_label(each.word) for each in first], parse_math=False)
    for label, each in zip(ranks.get_yticklabels(), first, strict=True):
        label.set_weight("bold" if each.flagged else "normal")
    ranks.set(xlabel="change (cosine distance)", xlim=0, ylim=(len(first) - 0.5, -0.5))
    ranks.set_title("The words that moved most, flagged ones in bold")
    ranks.grid(alpha=0.3)
    for flagged, name, colour, size in ((False, "others", grey, 4), (True, "flagged", "#c8501e", 10)):
        own = [each for each in changes if each.flagged == flagged]
        counts = [min(each.old_count, each.new_count) for each in own]
        cloud.scatter(counts, [each.change for each in own], size, colour, lw=0, label=f"{len(own):,} {name}")
    cloud.set(xscale="log", xlabel="occurrences on the rarer side", ylabel="change", ylim=0)
    cloud.set_title("All words")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)


def _epochs_so_far(history: list[HistoryRecord]) -> list[float]:
    """Each call of train() counts its epochs from 0, and the picture lays the calls end to end."""
    totals: list[float] = []
    earlier, run = 0.0, None
    for record in history:
        if record["run"] != run:
            earlier, run = totals[-1] if totals else 0.0, record["run"]
        totals.append(earlier + record["epoch"])
    return totals


def _neighbourhoods(vectors: KeyedVectors, keys: list[Key], count: int) -> dict[Key, Key]:
    """The keys and the `count` nearest to each, every one with the given key that ranks it highest."""
    groups = {key: key for key in keys}
    centres = list(groups)
    for rank in vectors.search(centres, count, "cpu")[0].T.tolist():
        for key, row in zip(centres, rank, strict=True):
            groups.setdefault(vectors.index_to_key[row], key)
    return groups


def _flatten(vectors: np.ndarray, method: str) -> tuple[np.ndarray, list[str]]:
    centred = np.pad(vectors - vectors.mean(axis=0), ((0, 0), (0, max(0, 2 - vectors.shape[1]))))
    if method == "tsne":
        manifold = require("sklearn.manifold", "fit", "t-SNE")
        perplexity = min(30, max(1, (len(vectors) - 1) / 4))
        points = manifold.TSNE(perplexity=perplexity, random_state=0).fit_transform(centred)
        return points, ["t-SNE 1", "t-SNE 2"]
    left, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    shares = strengths**2 / (np.sum(strengths**2) or 1)
    names = [f"principal component {n + 1} ({shares[n]:.0%} of the variance)" for n in range(2)]
    return left[:, :2] * strengths[:2], names


def _place_labels(axes: "Axes", points: np.ndarray, groups: Mapping[Key, Key | None]) -> int:
    """Put each label where it covers no other, and if possible no point. Returns how many found no room."""
    pixels, to_data = axes.transData.transform(points), axes.transData.inverted().transform
    dots, frame, taken = np.hstack([pixels - 2, pixels + 2]), axes.bbox.extents, np.empty((0, 4))
    rings = np.repeat(range(len(_DISTANCES)), len(_DIRECTIONS))
    directions = np.tile(_DIRECTIONS, (len(_DISTANCES), 1))
    offsets = unit(directions.astype(float)) * np.array(_DISTANCES)[rings, None] * axes.figure.dpi / 72
    axes.set_autoscale_on(False)
    for (key, group), (x, y), pixel in zip(groups.items(), points, pixels, strict=True):
        weight = "bold" if key == group else "normal"
        label = axes.text(x, y, short_label(key), fontsize=_LABEL_POINTS, weight=weight, parse_math=False)
        half = np.divide(label.get_window_extent().size, 2) + (2, 0)
        centres = pixel + offsets + directions * half
        boxes = np.hstack([centres - half, centres + half])
        is_inside = (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)
        has_room = is_inside & (_overlaps(boxes, taken) == 0)
        costs = np.where(has_room, 2 * _overlaps(boxes, dots) + rings, np.inf)
        best = costs.argmin()
        if np.isinf(costs[best]):
            label.remove()
            continue
        label.set(position=to_data(centres[best]), ha="center", va="center")
        if rings[best]:
            axes.plot(*to_data([pixel, pixel + offsets[best]]).T, color="0.65", linewidth=0.6, zorder=0)
        taken = np.vstack([taken, boxes[best]])
    return len(points) - len(taken)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each box (left, bottom, right, top), the number of others that it meets."""
    meets = (boxes[:, None, :2] < others[:, 2:]) & (boxes[:, None, 2:] > others[:, :2])
    return meets.all(axis=2).sum(axis=1)
