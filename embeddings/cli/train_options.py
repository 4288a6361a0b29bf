"""The flags of `embeddings train` that become a model's keywords, and which model takes which."""

import argparse
import contextlib
import re
from collections.abc import Callable
from typing import Any

from embeddings.cli.corpus_options import read_word_list
from embeddings.errors import InputError, SettingError

WORD_MODELS, DOCUMENT_MODELS = ("skipgram", "cbow", "positional"), ("dbow", "dm")
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_FLAG: dict[str, Any] = {"action": "store_true"}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}


def _number(metavar: str) -> dict[str, Any]:
    return {"type": float, "metavar": metavar}


def _or_none(convert: Callable[[str], Any], *spellings: str) -> Callable[[str], Any]:
    def number(text: str) -> Any:  # argparse shows this name for a value that it cannot convert
        return None if text.lower() in spellings else convert(text)

    return number


def _label_and_chance(text: str) -> tuple[str, float]:
    label, _, chance = text.rpartition("=")
    if label:
        with contextlib.suppress(ValueError):
            return label, float(chance)
    raise argparse.ArgumentTypeError(f"write a label and a probability, as in spam=0.1, not {text!r}")


# By group, each keyword's help and the way to parse it. Defaults are left to the models.
_KEYWORDS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "the model": {
        "effort": (
            "positional: chooses the epochs, negatives, rate, sample and start for the corpus (full)",
            {"choices": ("quick", "full")},
        ),
        "vector_size": ("dimensions (100)", _COUNT),
        "window": (
            "words on each side (5; positional 8); 'none' for the sentence; dbow needs --dbow-words",
            {"type": _or_none(int, "none", "all"), "metavar": "N"},
        ),
        "shrink_windows": ("draw each window's width at random (on)", _SWITCH),
        "negative": ("noise words for each example (5); 0 for --hs alone", _COUNT),
        "ns_exponent": ("of the noise distribution (0.75; positional 0.6; for a log 0)", _number("POWER")),
        "hs": ("hierarchical softmax (off)", _SWITCH),
        "cbow_mean": ("cbow: average the context, rather than sum it (on)", _SWITCH),
        "dm_mean": ("dm: average the context, rather than sum it (on)", _SWITCH),
        "dm_concat": ("dm: concatenate the context (off)", _SWITCH),
        "dm_tag_count": ("tags on each document, with --dm-concat (1)", _COUNT),
        "dbow_words": ("dbow: train word vectors too (off)", _SWITCH),
        "min_n": ("the shortest n-gram of --subwords (3)", _COUNT),
        "max_n": ("the longest (6)", _COUNT),
        "bucket": ("rows that the n-grams are hashed into (2000000)", _COUNT),
        "start": ("positional: input rows begin within this of zero", _number("RANGE")),
        "row_rates": ("give each word a rate that falls with its count", _FLAG),
        "comment": ("a note to store with the model", {"metavar": "TEXT"}),
    },
    "the vocabulary": {
        "min_count": ("cut rarer words (5)", _COUNT),
        "max_final_vocab": ("raise the minimum count until N words are left", _COUNT),
        "max_vocab_size": ("count in bounded memory, keeping N words", _COUNT),
        "max_waiting_words": ("keep the counts of N rarer words, for --continue", _COUNT),
        "keep_words": ("never cut these: a word a line, as the pipeline spells it", {"metavar": "FILE"}),
        "sorted_vocab": ("order the words by frequency (on)", _SWITCH),
    },
    "the run": {
        "epochs": ("passes over the corpus (5; 10 for dbow and dm; for a log 20)", _COUNT),
        "alpha": (
            "the first learning rate (0.025); --continue lowers it for well-known words, unless it is given",
            _number("RATE"),
        ),
        "min_alpha": ("the last (0.0001)", _number("RATE")),
        "schedule": ("from one to the other (linear)", {"choices": ("linear", "cosine", "constant")}),
        "warmup": ("of the run, over which the rate rises from zero (0)", _number("SHARE")),
        "sample": (
            "thin out words more frequent than this (0.001; for a log 0, which keeps all)",
            _number("SHARE"),
        ),
        "label_sample": (
            "train on this tag's documents with this probability; may be repeated",
            {"type": _label_and_chance, "action": "append", "metavar": "LABEL=CHANCE"},
        ),
        "seed": ("of all random choices (1)", _COUNT),
        "workers": ("threads (every core)", _COUNT),
        "reread": ("read the corpus anew for each epoch", _FLAG),
        "progress": ("a bar on a terminal, and log lines elsewhere (on)", _SWITCH),
        "stall_timeout": (
            "fail when a worker makes no progress for so long (120); 'none' never fails",
            {"type": _or_none(float, "none"), "metavar": "SECONDS"},
        ),
    },
    "the starting point": {
        "pretrained": ("start the words from this model or vector file", {"metavar": "FILE"}),
        "freeze": (
            "leave this table, or the pretrained words, as they start; may be repeated",
            {"choices": ("words", "outputs", "documents", "ngrams", "pretrained"), "action": "append"},
        ),
        "freeze_words": ("leave these words as they start, a word a line", {"metavar": "FILE"}),
    },
    "scoring while training": {
        "validation": (
            "analogies, word pairs or held-out text; or last-items[@N][+repeats], held out for a hit rate",
            {"metavar": "FILE"},
        ),
        "validate_every": ("between scores (1); may be a fraction", _number("EPOCHS")),
        "validation_duty": ("the most of the time that scoring may take (0.1)", _number("SHARE")),
        "patience": ("stop after N scores without gain, and keep the best model", _COUNT),
        "tolerance": ("the least gain that counts (0)", _number("GAIN")),
        "device": ("where to score: auto (the default), cpu, cuda[:N], mps or torch:cpu", {}),
    },
    "surviving a kill": {
        "checkpoint": ("keep the run's state here, also on Ctrl-C and SIGTERM", {"metavar": "DIR"}),
        "checkpoint_every": ("between checkpoints (600)", _number("SECONDS")),
        "resume": ("go on from the checkpoint, if there is one; another corpus or setting is refused", _FLAG),
    },
    "replicas": {
        "reproducible": ("the same seed and replicas give the same bits", _FLAG),
        "replicas": ("copies that train apart, with --reproducible or --scheduler (one a worker)", _COUNT),
        "rounds": ("merges of the replicas in each epoch (chosen for you)", _COUNT),
    },
}


def add_keyword_arguments(parser: argparse.ArgumentParser) -> None:
    for title, keywords in _KEYWORDS.items():
        group = parser.add_argument_group(title)
        for name, (described, how) in keywords.items():
            group.add_argument(_flag(name), help=described, default=argparse.SUPPRESS, **how)


def model_keywords(arguments: argparse.Namespace, held: dict[str, Any]) -> dict[str, Any]:
    """What the flags give the model, beside what it has `held`. A flag that it would not use is refused."""
    keywords = {name for group in _KEYWORDS.values() for name in group}
    given = {name: value for name, value in vars(arguments).items() if name in keywords}
    _refuse_unused(arguments, given, held | given)
    integers = arguments.integers or held.get("integers", False)
    if arguments.model in DOCUMENT_MODELS:
        given["dm"] = int(arguments.model == "dm")
    elif arguments.model != "positional":
        given["sg"] = int(arguments.model == "skipgram")
    if "keep_words" in given:
        given["keep_words"] = _listed_words(given["keep_words"], integers)
    if "label_sample" in given:
        given["label_sample"] = dict(given["label_sample"])
    if given.keys() & {"freeze", "freeze_words"}:
        given["freeze"] = _frozen(given.get("freeze", []), given.pop("freeze_words", None), integers)
    return given


def _refuse_unused(arguments: argparse.Namespace, given: dict[str, Any], has: dict[str, Any]) -> None:
    model, concatenates = arguments.model, has.get("dm_concat")
    trains_words = model != "dbow" or has.get("dbow_words")
    words = "word vectors, which --model dbow trains only with --dbow-words"
    needs = [
        ("subwords", model in ("skipgram", "cbow"), "--model skipgram or cbow"),
        ("effort start", model == "positional", "--model positional"),
        ("hs shrink_windows", model != "positional", "another --model than positional"),
        ("min_n max_n bucket freeze_ngrams", arguments.subwords, "--subwords"),
        ("cbow_mean", model == "cbow", "--model cbow"),
        ("dm_mean dm_concat dm_tag_count", model == "dm", "--model dm"),
        ("dbow_words", model == "dbow", "--model dbow"),
        ("freeze_documents", model in DOCUMENT_MODELS, "--model dbow or dm"),
        ("dm_tag_count", concatenates, "--dm-concat"),
        ("dm_mean shrink_windows", not concatenates, "a model without --dm-concat"),
        ("window shrink_windows pretrained freeze_words", trains_words, words),
        ("shrink_windows", has.get("window", 1) is not None, "a --window that is a number"),
        ("ns_exponent", has.get("negative") != 0, "--negative above 0"),
        ("min_alpha", has.get("schedule") != "constant", "a --schedule that is not constant"),
        (
            "tags",
            model in DOCUMENT_MODELS or "label_sample" in has,
            "--model dbow or dm, or --label-sample",
        ),
        ("freeze_pretrained", "pretrained" in has, "--pretrained"),
        (
            "device",
            "validation" in given or given.get("device") in ("auto", "cpu"),
            "--validation: training itself runs on the CPU",
        ),
    ]
    typed = {name: _flag(name if value is not False else f"no_{name}") for name, value in given.items()}
    typed |= {name: _flag(name) for name in ("subwords", "tags") if getattr(arguments, name)}
    typed |= {f"freeze_{table}": f"--freeze {table}" for table in given.get("freeze", ())}
    for names, is_met, needed in needs:
        for name in names.split():
            if name in typed and not is_met:
                raise SettingError(
                    f"{typed[name]} does not apply here, since it needs {needed}. Leave it out."
                )


def _frozen(tables: list[str], word_file: str | None, integers: bool) -> dict[str, Any]:
    if len({"words", "pretrained"} & set(tables)) + (word_file is not None) > 1:
        raise SettingError("Give only one of --freeze words, --freeze pretrained and --freeze-words.")
    frozen: dict[str, Any] = {table: True for table in tables if table != "pretrained"}
    if "pretrained" in tables:
        frozen["words"] = "pretrained"
    if word_file is not None:
        frozen["words"] = _listed_words(word_file, integers)
    return frozen


def _listed_words(path: str, integers: bool) -> list[Any]:
    words = read_word_list(path)
    if not integers:
        return words
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", word):
            raise InputError(f"{path} lists {word!r:.60}, and with --integers every word is an integer.")
    return list(map(int, words))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
