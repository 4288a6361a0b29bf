"""All that is public, a subject to a line: `subject | trait | trait`. A program may rely on any trait.

`python -m tests.released.surface` rewrites today's snapshot. Review it: each addition is a promise.
"""

import argparse
import inspect
import re
import sys
from pathlib import Path

import numpy as np

import embeddings
import embeddings.errors
import embeddings.text
from embeddings.cli.main import COMMANDS, build_parser
from embeddings.models.options import Options
from tests.released.samples import DOCUMENTS, ROWS, TOKENS

SNAPSHOT = Path(__file__).parents[1] / "data" / "public-surface.txt"
_OPERATORS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__", "__setitem__"}


def surface():
    """A mapping from each subject to its traits."""
    found = {}
    for module in (embeddings, embeddings.text):
        for name in module.__all__:
            found |= _describe(f"{module.__name__}.{name}", getattr(module, name))
    for name, error in vars(embeddings.errors).items():
        if inspect.isclass(error) and issubclass(error, Exception) and not name.startswith("_"):
            found |= _describe(f"embeddings.errors.{name}", error)
    for name, instance in _instances().items():
        found |= _members(name, instance)
    found |= {subject: traits[-1:] for subject, traits in _parameters("options", Options).items()}
    (commands,) = build_parser(list(COMMANDS))._subparsers._group_actions
    for command, parser in commands.choices.items():
        found |= _flags(f"embeddings {command}", parser)
    return found


def as_text(found):
    return "".join(" | ".join([subject, *found[subject]]) + "\n" for subject in sorted(found))


def from_text(text):
    return {subject: traits for subject, *traits in (line.split(" | ") for line in text.splitlines())}


def _instances():
    """Objects show the attributes that their classes do not, and the classes that are only returned."""
    small = {"hs": 1, "vector_size": 12, "min_count": 1, "epochs": 1, "workers": 1}
    model = embeddings.Word2Vec(TOKENS, **small)
    subwords = embeddings.FastText(TOKENS, bucket=20, **small)
    phrases = embeddings.Phrases(TOKENS)
    dense = embeddings.DenseModel([(ROWS[:4], ROWS[4], "relu")])
    ranking = embeddings.best_subsets(ROWS, np.arange(len(ROWS)), 1, device="cpu")
    readers = (embeddings.LineSentence, embeddings.PathLineSentences, embeddings.TaggedLineDocument)
    exported = [model, subwords, embeddings.Doc2Vec(DOCUMENTS, **small), model.wv, phrases, phrases.freeze()]
    exported += [dense, embeddings.Pipeline(), *(reader(__file__) for reader in readers)]
    return {f"embeddings.{type(each).__name__}": each for each in exported} | {
        "FastText.wv": subwords.wv,
        "KeyedVectors.to_device": model.wv.to_device("cpu"),
        "DenseModel.layers[0]": dense.layers[0],
        "best_subsets": ranking,
        "best_subsets.best[0]": ranking.best[0],
        "Word2Vec.history[0]": argparse.Namespace(**model.history[0]),
        "Word2Vec.vocabulary_report": argparse.Namespace(**model.vocabulary_report),
    }


def _describe(subject, value):
    if not callable(value):
        return {subject: []}
    if not inspect.isclass(value):
        return {subject: ["callable"]} | _parameters(subject, value)
    is_error = issubclass(value, Exception)
    bases = [base for base in value.__mro__[1:-1] if is_error or base.__module__ == "builtins"]
    found = {subject: ["class", *(f"is {base.__name__}" for base in bases)]}
    return found if is_error else found | _parameters(subject, value) | _members(subject, value)


def _members(subject, owner):
    kind = owner if inspect.isclass(owner) else type(owner)
    names = {name for base in kind.__mro__ if base.__module__.startswith("embeddings") for name in vars(base)}
    found = {}
    for name in names | set(getattr(owner, "__dict__", ())):
        if name in _OPERATORS:
            found[f"{subject}.{name}"] = []
        elif not name.startswith("_"):
            member = inspect.getattr_static(kind, name, None)
            is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
            found |= _describe(f"{subject}.{name}", getattr(kind, name) if is_method else None)
    return found


def _parameters(subject, function):
    found = {}
    listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(listed):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            found[f"{subject}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"] = ["optional"]
            continue
        traits = [f"position {position}"] if each.kind is not each.KEYWORD_ONLY else []
        traits += ["keyword"] if each.kind is not each.POSITIONAL_ONLY else []
        if each.default is not each.empty:
            traits += ["optional", f"default {re.sub(' at 0x[0-9a-fA-F]+', '', repr(each.default))}"]
        found[f"{subject}({each.name})"] = traits
    return found


def _flags(subject, parser):
    found = {subject: ["callable"]}
    positional = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        traits = [f"values {1 if action.nargs is None else action.nargs}"]
        traits += [] if action.required else ["optional"]
        # None leaves the choice to the Python call.
        traits += [] if action.default in (None, argparse.SUPPRESS) else [f"default {action.default!r}"]
        traits += [f"choice {choice}" for choice in action.choices or ()]
        for name in action.option_strings or [f"argument {positional.index(action)}"]:
            found[f"{subject}({name})"] = traits
    return found


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else SNAPSHOT).write_text(as_text(surface()), "utf-8")
