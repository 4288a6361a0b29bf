"""All that opens what earlier releases stored: where names went, and an upgrade for each old state.

Upgrades take plain data and give plain data, so every package may call them and this imports none.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

# Modules that old pickles name, and the modules that now have the same names.
_MOVED_MODULES = {
    "corpus.phrase_counts": "corpus.phrases.counts",
    "corpus.phrase_scores": "corpus.phrases.scores",
    "corpus.sources.lines": "corpus.lines",
    "corpus.sources.tables": "corpus.sources.table_rows",
    "dense.layers": "scoring.dense.layers",
    "dense.model": "models.dense.model",
    "dense.subsets": "scoring.dense.subsets",
    "devices.backends": "scoring.devices.backends",
    "evaluation.correlation": "vectors.evaluation.benchmarks",
    "interop.gensim_export": "interop.gensim_conversion",
    "interop.gensim_import": "interop.gensim_conversion",
    "scoring.backends": "scoring.devices.backends",
    "scoring.layers": "scoring.dense.layers",
    "scoring.subsets": "scoring.dense.subsets",
    "tabular.filtering": "io.tables.where",
    "training.tree": "training.windows.tree",
    "vectors.search": "vectors.queries",
    "vectors.subwords": "vectors.keyed",
}
# Single names. If their old module still exists, it sets `__getattr__ = former_names(__name__)`.
_MOVED_NAMES = {
    "corpus.files.File": "embeddings._migrations.FormerTuple",
    "corpus.phrases.FrozenPhrases": "embeddings.FrozenPhrases",
    "corpus.phrases.Phrases": "embeddings.Phrases",
    "corpus.phrases._JoinedCorpus": "embeddings.corpus.phrases.learning._JoinedCorpus",
    "corpus.reading.Input": "types.SimpleNamespace",
    "corpus.reading.Recipe": "embeddings._migrations.FormerTuple",
    "corpus.reading.TaggedDocument": "embeddings.TaggedDocument",
    "corpus.reading.TextSettings": "embeddings._migrations.FormerTuple",
    "corpus.sources.ReadSettings": "types.SimpleNamespace",
    "corpus.sources.lines.Lines": "types.SimpleNamespace",
    "corpus.sources.tables.DocumentColumns": "embeddings._migrations.FormerTuple",
    "models.options.Options": "types.SimpleNamespace",
    "scoring.dense.DenseModel": "embeddings.DenseModel",
    "scoring.layers.Preparation": "types.SimpleNamespace",
    "scoring.neighbours.ResidentTable": "types.SimpleNamespace",
    "search.neighbours.ResidentTable": "types.SimpleNamespace",
    "tabular.opening.ReadOptions": "types.SimpleNamespace",
    "vectors.store.VectorStore": "types.SimpleNamespace",
}
_FORMER_HOMES = {name.rpartition(".")[0] for name in _MOVED_NAMES}


def blank(name: str) -> Any:
    """An empty object of a public class. Release 0.2.0's pickles call this, as `embeddings._blank`."""
    kind = getattr(importlib.import_module("embeddings"), name)
    return kind.__new__(kind)


def former_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module in which old pickles look for names that have left it."""
    old = module.removeprefix("embeddings.")

    def find(name: str) -> Any:
        if moved := _MOVED_NAMES.get(f"{old}.{name}"):
            home, _, name = moved.rpartition(".")
            return getattr(importlib.import_module(home), name)
        if old in _MOVED_MODULES and not name.startswith("__"):
            return getattr(importlib.import_module(f"embeddings.{_MOVED_MODULES[old]}"), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def is_former_module(path: str) -> bool:
    """Or a package that held one."""
    return any(f"{moved}.".startswith(f"{path}.") for moved in (*_MOVED_MODULES, *_FORMER_HOMES))


# Pipelines


def upgrade_step(step: Mapping[str, Any]) -> dict[str, Any]:
    """Up to release 0.2.0, UnicodeWords had no setting, and cut all unspaced scripts into characters."""
    return {"unspaced": "annex29", **step} if step["step"] == "UnicodeWords" else dict(step)


def upgrade_pipeline_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 pickled a Pipeline's attributes as they were, and not its steps as data."""
    if "_data" in state:
        return state
    state = dict(state)
    steps = *state.pop("_text_steps"), state.pop("_tokenizer"), *state.pop("_token_steps")
    state["_data"] = {
        "steps": [{"step": type(step).__name__, **_fields(step)} for step in steps],
        "phrases": [_fields(table) for table in state.pop("_phrases")],
    }
    return state


def _fields(held: object) -> dict[str, Any]:
    return {name: value for name, value in vars(held).items() if not name.startswith("_")}


# Corpora


class FormerTuple(tuple[Any, ...]):
    """Stands in for a named tuple, which a pickle makes from its items."""

    def __new__(cls, *items: Any) -> "FormerTuple":
        return super().__new__(cls, items)


def upgrade_corpus(state: dict[str, Any]) -> dict[str, Any]:
    """Both releases pickled a Corpus's inner objects, where it now keeps what it was given.

    Release 0.2.0's sources unpickle as today's classes of the same names, but only their attributes are read.
    """
    if "_given" in state:
        return state
    state = dict(state)
    if "_recipe" in state:
        old, texts, frame, files = map(state.pop, ("_settings", "_texts", "_frame", "_files"))
        tokenizing, options, columns = state.pop("_recipe"), vars(old), {"text": old.text, "tags": old.tags}
        is_saved = state.pop("_is_saved")
    else:
        old = state.pop("_input")
        tokenizing, kind, held = old.settings, type(old.source).__name__, vars(old.source)
        texts = (held["texts"], held["tags"]) if kind == "Texts" else None
        frame, files, is_saved = held.get("frame"), held.get("files"), kind == "Saved"
        options = vars(held["options"]) if "options" in held else {"on_error": held.get("on_error", "raise")}
        options = options | {"format": "files"} if kind == "WholeFiles" else options
        names = "text", "tags", "guessed_text", "group_by", "order_by", "where"
        columns = dict(zip(names, held.get("columns", ()), strict=False))
    given = dict(zip(("pipeline", "phrases", "on_empty", "temp_dir"), tokenizing[1:], strict=True))
    reading = "format", "encoding", "errors", "delimiter", "header", "on_error"
    given |= columns | {name: options[name] for name in reading if name in options}
    if texts or frame is not None:
        given |= {"texts": texts} if texts else {"frame": frame}
    else:
        given |= {"files": list(map(tuple, files)), "is_saved": is_saved}
    return state | {"_given": given}


# Vectors


def upgrade_vectors(
    name: str, metadata: Mapping[str, Any], tensors: Mapping[str, Any], random_words: str
) -> dict[str, Any]:
    """The metadata of a file's "wv" or "dv". Before version 3 nothing marked DBOW's words as untrained."""
    settings = metadata.get("settings", {})
    is_dbow = name == "wv" and "dv" in metadata and settings.get("sg") and not settings.get("dbow_words")
    is_random = is_dbow and not len(tensors["pretrained_rows"])
    return {"events": [], "untrained": random_words if is_random else None, "weighting": "sif"} | metadata[
        name
    ]


def upgrade_pickled_vectors(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 pickled the parts of the seen n-grams as one dict."""
    parts = state.get("vectors_ngrams")
    return state | {f"seen_ngrams.{name}": parts[name] for name in parts} if type(parts) is dict else state


def upgrade_resident_vectors(state: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1.0 and 0.2.0 pickled the objects within."""
    if "_table" not in state:
        return state
    rows = vars(state["_table"])["_rows"]
    return {"keys": state["index_to_key"], "pipeline": None, "rows": rows, "device": state["device"]}


# Dense models and TextVectorizer

# What both releases tokenized with, unless a whole model had a pipeline of its own.
RELEASED_PIPELINE = {
    "steps": [
        {"step": "Normalize", "form": "NFKC"},
        {"step": "UnicodeWords"},
        {"step": "Lowercase", "turkish": False},
    ],
    "on_empty": "drop",
    "phrases": [],
}
_RELEASED_PIPELINE_SHOWN = "Pipeline([Normalize(form='NFKC'), UnicodeWords(), Lowercase(turkish=False)])"
_INT8_ROUNDING = 1 / 100  # of a row's largest number: half a step, and as much again from the row's scale


def dense_model_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 pickled the attributes themselves, and not what a file holds."""
    if "_stored" in state:
        return state
    state = {name: value for name, value in state.items() if name != "_resident"}
    layers, classes, inputs = state.pop("layers"), state.pop("classes"), dict(vars(state.pop("_preparation")))
    tensors = {} if (centre := inputs.pop("centre")) is None else {"centre": centre}
    for position, layer in enumerate(layers):
        tensors |= {f"layers.{position}.weights": layer.weights, f"layers.{position}.bias": layer.bias}
    metadata = {name.lstrip("_"): state.pop(name) for name in ("history", "validation", "_flat", "_origin")}
    metadata["layers"] = [{"name": x.name, "activation": x.activation, "slope": x.slope} for x in layers]
    metadata["classes"] = None if classes is None else classes.tolist()
    return state | {"_stored": (metadata | inputs, tensors)}


def dense_origin(origin: dict[str, Any]) -> dict[str, Any]:
    """A signature was the first numbers of the word vectors, and after inference of the documents' too."""
    if not isinstance(numbers := origin.get("signature"), list):
        return origin
    is_inferred = len(numbers) > 2 + min(numbers[0], 2) * min(numbers[1], 8)
    shown = origin.get("pipeline")
    is_default = shown == _RELEASED_PIPELINE_SHOWN
    return {name: value for name, value in origin.items() if name not in ("counts", "pipeline")} | {
        # Release 0.1.0 named no weighting: it knew inference, and plain means of known words.
        "weighting": origin.get("weighting", None if is_inferred else "mean"),
        "subwords": "weighting" in origin,
        "signature": {
            "first_numbers": numbers,
            "first_counts": origin.get("counts"),
            "pipeline": None if is_default else shown,
        },
        # Whose own pipeline counts, in place of RELEASED_PIPELINE.
        "own_pipeline_of": [] if is_default else ["model", "vectors"] if shown else ["model"],
    }


def vectorizer_state(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 kept the kind of output by itself, and no signature: the caller takes one now."""
    state = dict(state)
    if output := state.pop("_output", None):
        state["_sklearn_output_config"] = {"transform": output}
    if "model_" in state:
        state.setdefault("_origin", {"own_pipeline_of": ["model"]})
    return state


def first_numbers_difference(
    signature: dict[str, Any], tables: Sequence[tuple[int, Any]], counts: Any, pipeline: str
) -> str | None:
    """What tells a model from an upgraded signature, in words.

    `tables` has the number of keys and the first two rows of `wv`, and after inference of `dv`.
    """
    numbers = [x for keys, rows in tables for x in (keys, rows.shape[1], *rows[:, :8].ravel().tolist())]
    slack = 1e-4 + (_INT8_ROUNDING * abs(tables[0][1]).max(initial=0) if len(tables) == 1 else 0)
    stored = signature["first_numbers"]
    if len(numbers) != len(stored) or not all(
        abs(a - b) <= slack for a, b in zip(numbers, stored, strict=True)
    ):
        return "other vectors"
    if signature["first_counts"] and list(counts[:2]) != signature["first_counts"]:
        return "other word counts"
    if signature["pipeline"] not in (None, pipeline):
        return f"another pipeline than {signature['pipeline']}"
    return None


# Models and checkpoints

_FIRST_COUNTERS = (
    *("corpus_count", "corpus_total_words", "effective_min_count", "train_count", "total_train_time"),
    *("min_alpha_yet_reached", "running_training_loss"),
)
_FIRST_OPTIONS = (
    "schedule",
    "warmup",
    "reproducible",
    "replicas",
    "rounds",
    "reread",
    "stall_timeout",
    "label_sample",
)


def upgrade_model_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    return {"events": [], "origin": None, "numbered": None} | metadata


def upgrade_run_state(state: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("_tally", "_counters"): value for name, value in state.items()}


def upgrade_model_pickle(pickled: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """And whether it is an old one, whose vectors do not say if they are trained, nor from which seed."""
    if "pipeline" not in pickled:
        return pickled, False
    pickled = dict(pickled)
    pickled["wv"].pipeline = pickled.pop("pipeline")
    metadata, tensors = pickled.get("_state") or _take_first_state(pickled)
    return pickled | {"_state": (upgrade_model_metadata(metadata), tensors)}, True


def _take_first_state(pickled: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Release 0.1.0 kept everything as attributes of the model. Those of the state are taken out."""
    options = pickled.pop("_options")
    metadata = {
        "options": {name: getattr(options, name) for name in _FIRST_OPTIONS},
        "counters": {name: pickled.pop(name) for name in _FIRST_COUNTERS},
        "vocabulary_report": pickled.pop("vocabulary_report"),
        "history": pickled.pop("history"),
        "freeze": pickled.pop("_freeze"),
    }
    names = [name for name in ("syn1neg", "syn1", "_padding", "_pretrained_rows") if name in pickled]
    tensors = {name.lstrip("_"): pickled.pop(name) for name in names}
    if tree := pickled.pop("_tree"):
        tensors |= {f"tree.{name}": array for name, array in tree._asdict().items()}
    return metadata, tensors
