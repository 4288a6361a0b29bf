"""embeddings info: what a file holds, or with no file the devices at hand."""

import argparse
import os
import warnings
from collections.abc import Iterable
from typing import Any

from embeddings._system import format_bytes
from embeddings.cli.metrics_report import print_metrics
from embeddings.cli.model_option import add_model_argument, load_model
from embeddings.cli.output import add_json_argument, print_json, print_table
from embeddings.errors import InputError

_KEYS_SHOWN = 10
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
}
_PHASES = ("setup", "training", "scoring")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    described = "a model, a checkpoint folder, vectors or a fitted model; leave it out to list the devices"
    add_model_argument(parser, nargs="?", help=described)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.model is None:
        _list_devices(arguments.json)
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The pipeline had Python callables")  # nothing is tokenized here
        facts = _describe(arguments)
    if arguments.json:
        print_json(facts)
    else:
        _print(facts)


def _list_devices(as_json: bool) -> None:
    from embeddings.scoring.devices import list_devices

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


def _describe(arguments: argparse.Namespace) -> dict[str, Any]:
    from embeddings.storage.streams import is_local_file, is_plain_file
    from embeddings.storage.tensorfile import is_tensor_file, read_tensors

    if os.path.isdir(arguments.model):
        from embeddings.training.checkpoints import CheckpointFolder

        if not (checkpoint := CheckpointFolder(arguments.model).model_path).exists():
            raise InputError(f"{arguments.model} is a folder without a checkpoint. Name a model's file.")
        arguments.model = str(checkpoint)
    path = arguments.model
    file = {"file_bytes": os.path.getsize(path)} if is_local_file(path) else {}
    if is_plain_file(path) and is_tensor_file(path):
        # Mapped, so that a model larger than memory can be described; verified, so that damage shows.
        kind, metadata, _ = read_tensors(path, mmap="r", verify=True)
        if kind == "EncodedCorpus":
            return {"kind": kind, **file, **_corpus_facts(path)}
        if state := metadata.get("run", {}).get("state"):
            file |= {"checkpoint_finished": state["finished"], "checkpoint_epochs": state["epoch"]}
    loaded = load_model(arguments, mmap="r")
    if hasattr(loaded, "layers"):
        facts = _dense_facts(loaded)
    elif hasattr(loaded, "wv"):
        facts = _model_facts(loaded)
    elif hasattr(loaded, "vectors"):
        facts = {"vector_size": loaded.vector_size, **(loaded._subword_settings() or {})}
        facts |= _key_facts(loaded, "words")
    else:
        facts = {"phrases": len(loaded._phrase_table().scores), "threshold": loaded.threshold}
    return {"kind": type(loaded).__name__, **file, **facts}


def _model_facts(model: Any) -> dict[str, Any]:
    from embeddings.models.settings import checked_settings

    has_documents = hasattr(model, "dv")
    architectures = ("dm", "dbow") if has_documents else ("cbow", "skipgram")
    return {
        "model": architectures[bool(model.sg)],
        "vector_size": model.vector_size,
        **_key_facts(model.wv, "words"),
        **(_key_facts(model.dv, "tags") if has_documents else {}),
        "corpus_documents": model.corpus_count,
        "corpus_words": model.corpus_total_words,
        "table_bytes": sum(
            size for name, size in model.estimate_memory().items() if name not in ("vocab", "total")
        ),
        **_pipeline_facts(model.pipeline),
        "settings": checked_settings(model) | model._subword_settings() | model._options.to_data(),
        "vocabulary": model.vocabulary_report,
        "history": model.history,
    }


def _key_facts(vectors: Any, name: str) -> dict[str, Any]:
    return {name: len(vectors), f"first_{name}": vectors.index_to_key[:_KEYS_SHOWN]}


def _pipeline_facts(pipeline: Any) -> dict[str, Any]:
    """None where tokens were taken as given."""
    if pipeline is None:
        return {"pipeline": None}
    steps = [
        {name: value for name, value in step.items() if value is not None}
        for step in pipeline.to_data()["steps"]
    ]
    return {
        "pipeline": steps + [{"step": "Phrases", "count": len(table.scores)} for table in pipeline._phrases]
    }


def _corpus_facts(path: str) -> dict[str, Any]:
    from embeddings.corpus.encoded import EncodedCorpus

    corpus = EncodedCorpus.load(path)
    sizes = {"documents": corpus.document_count, "tokens": corpus.word_count}
    return (
        sizes | {"words": len(corpus.keys), "tags": len(corpus.tag_keys)} | _pipeline_facts(corpus.pipeline)
    )


def _dense_facts(model: Any) -> dict[str, Any]:
    return {
        "inputs": len(model.layers[0].weights),
        "columns": model._preparation.columns,
        "normalize": model._preparation.normalize,
        "embeddings": model._origin.get("embeddings"),
        "classes": None if model.classes is None else model.classes.tolist(),
        "layers": [
            {"name": x.name, "inputs": len(x.weights), "outputs": len(x.bias), "activation": x.activation}
            for x in model.layers
        ],
        "history": model.history,
        "validation": model.validation,
    }


def _print(facts: dict[str, Any]) -> None:
    sections = ("pipeline", "settings", "vocabulary", "layers", "history", "validation")
    plain = {name: value for name, value in facts.items() if name not in sections and value is not None}
    print_table(
        (name.replace("_bytes", "_size").replace("_", " "), _shown(name, x)) for name, x in plain.items()
    )
    if "pipeline" in facts:
        steps = [
            [
                step["step"],
                ", ".join(f"{name}={_shown(name, x)}" for name, x in step.items() if name != "step"),
            ]
            for step in facts["pipeline"] or ()
        ]
        _print_section(["pipeline", ""], steps or [["none", "tokens were taken as given"]])
    settings = sorted(facts.get("settings", {}).items())
    _print_section(["setting", "value"], ([name, "none" if x is None else x] for name, x in settings))
    if report := facts.get("vocabulary"):
        cuts = [report | {"cut": "all"}, *report["cuts"]]
        rows = ([c["cut"], f"{c['words']:,}", f"{c['tokens']:,}"] for c in cuts)
        _print_section(["vocabulary", "words", "tokens"], rows)
    if "layers" in facts:
        _print_section(["layer", "inputs", "outputs", "activation"], (x.values() for x in facts["layers"]))
        names = list(facts["history"][0]) if facts["history"] else []
        _print_section(names, ([_shown(n, entry.get(n)) for n in names] for entry in facts["history"]))
    elif facts.get("history"):
        _print_history(facts["history"])
    if facts.get("validation"):
        print()
        print_metrics(facts["validation"], "held-out rows")


def _print_history(history: list[dict[str, Any]]) -> None:
    columns = {n: form for n, form in _HISTORY_COLUMNS.items() if any(e.get(n) is not None for e in history)}
    rows = (["-" if e.get(n) is None else format(e[n], form) for n, form in columns.items()] for e in history)
    _print_section([name.replace("_per_second", "/s") for name in columns], rows)
    # Each entry holds its run's totals so far.
    last = {entry["run"]: entry for entry in history}
    rows = (
        [run, *(f"{entry[f'{phase}_seconds']:.2f} s" for phase in _PHASES)] for run, entry in last.items()
    )
    _print_section(["run", *_PHASES], rows)


def _print_section(header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    if body := [list(row) for row in rows]:
        print()
        print_table([header, *body])


def _shown(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        more = f", ... ({len(value):,} in all)" if len(value) > _KEYS_SHOWN else ""
        return ", ".join(f"{item!s:.60}" for item in value[:_KEYS_SHOWN]) + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return format_bytes(value) if name.endswith("_bytes") else f"{value:,}"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
