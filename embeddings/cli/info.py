"""embeddings info: what a file holds, or with no file the devices at hand."""

import argparse
import functools
import warnings
from typing import Any

from embeddings._system import format_bytes
from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, print_json, print_metrics, print_section, print_table
from embeddings.errors import UnsavedFunctionWarning

_ITEMS_SHOWN = 10
_HISTORY_COLUMNS = {
    "run": "d",
    "event": "s",
    "epoch": ".2f",
    "words": ",",
    "documents": ",",
    "rate": ".5f",
    "loss": ".4f",
    "words_per_second": ",.0f",
    "score": ".4f",
    "baseline": ".4f",
}
_PHASES = ("setup", "training", "scoring")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    described = (
        "a model, checkpoint directory, index, vector file, saved corpus or phrases; leave it out to list "
        "the devices"
    )
    flags.add_model_argument(parser, nargs="?", help=described)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.model is None:
        _list_devices(arguments.json)
        return
    from embeddings.tasks.describing import describe_file

    load = functools.partial(flags.load_model, arguments, prefer_map=True)
    with warnings.catch_warnings(action="ignore", category=UnsavedFunctionWarning):  # nothing is tokenized
        facts = describe_file(arguments.model, load)
    if arguments.json:
        print_json(facts)
    else:
        _print(facts)


def _list_devices(as_json: bool) -> None:
    from embeddings.scoring.devices.choosing import list_devices

    devices = list_devices()
    if as_json:
        print_json({"devices": devices})
        return
    rows = [["device", "description", "memory", "free"]]
    for device in devices:
        sizes = (device["total_memory"], device["free_memory"])
        rows.append([device["name"], device["description"], *(format_bytes(n) if n else "-" for n in sizes)])
    print_table(rows)
    if len(devices) == 1:
        print('\nTo score on a GPU, install PyTorch: pip install ".[gpu]"')


def _print(facts: dict[str, Any]) -> None:
    sections = ("pipeline", "settings", "vocabulary", "layers", "history", "validation")
    plain = {name: value for name, value in facts.items() if name not in sections and value is not None}
    print_table(
        (name.replace("_bytes", "_size").replace("_", " "), _shown(name, x)) for name, x in plain.items()
    )
    if "pipeline" in facts:
        steps = []
        for step in facts["pipeline"] or ():
            shown = (f"{name}={_shown(name, x)}" for name, x in step.items() if name != "step")
            steps.append([step["step"], ", ".join(shown)])
        print_section(["pipeline", ""], steps or [["none", "tokens were taken as given"]])
    settings = sorted(facts.get("settings", {}).items())
    print_section(["setting", "value"], ([name, "none" if x is None else x] for name, x in settings))
    if report := facts.get("vocabulary"):
        cuts = [report | {"cut": "all"}, *report["cuts"]]
        rows = ([c["cut"], f"{c['words']:,}", f"{c['tokens']:,}"] for c in cuts)
        print_section(["vocabulary", "words", "tokens"], rows)
    if "layers" in facts:
        print_section(["layer", "inputs", "outputs", "activation"], (x.values() for x in facts["layers"]))
        names = list(facts["history"][0]) if facts["history"] else []
        print_section(names, ([_shown(n, entry.get(n)) for n in names] for entry in facts["history"]))
    elif facts.get("history"):
        _print_history(facts["history"])
    if facts.get("validation"):
        print()
        print_metrics(facts["validation"], "held-out rows")


def _print_history(history: list[dict[str, Any]]) -> None:
    columns = {n: form for n, form in _HISTORY_COLUMNS.items() if any(e.get(n) is not None for e in history)}
    rows = (["-" if e.get(n) is None else format(e[n], form) for n, form in columns.items()] for e in history)
    print_section([name.replace("_per_second", "/s") for name in columns], rows)
    # Each entry holds its run's totals so far.
    last = {entry["run"]: entry for entry in history}
    rows = (
        [run, *(f"{entry[f'{phase}_seconds']:.2f} s" for phase in _PHASES)] for run, entry in last.items()
    )
    print_section(["run", *_PHASES], rows)


def _shown(name: str, value: object) -> str:
    if isinstance(value, list | tuple):
        more = f", ... ({len(value):,} in all)" if len(value) > _ITEMS_SHOWN else ""
        return ", ".join(f"{item!s:.60}" for item in value[:_ITEMS_SHOWN]) + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return format_bytes(value) if name.endswith("_bytes") else f"{value:,}"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
