"""All that opens what earlier releases stored: where names went, and an upgrade for each old state.

Upgrades take plain data and give plain data, so every package may call them and this imports none.
"""

import importlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

# Modules that old pickles name, and the modules that now have the same names.
_MOVED_MODULES = {
    "corpus.files": "corpus.sources.files",
    "corpus.phrase_scores": "corpus.phrases.scores",
    "corpus.sources.lines": "corpus.sources.tokenized_lines",
    "corpus.sources.tables": "corpus.sources.table_rows",
    "dense.model": "models.dense.model",
    "dense.subsets": "scoring.dense.subsets",
    "devices.backends": "scoring.devices.backends",
    "evaluation.correlation": "vectors.evaluation.correlation",
    "models.options": "models.settings",
    "scoring.backends": "scoring.devices.backends",
    "scoring.layers": "scoring.dense.layers",
    "scoring.subsets": "scoring.dense.subsets",
    "search.neighbours": "scoring.neighbours.exact",
    "tabular.filtering": "io.tables.where",
    "tabular.opening": "io.tables.open_table",
    "vectors.search": "vectors.batch_search",
}
# Single names. If their old module still exists, it sets `__getattr__ = former_names(__name__)`.
_MOVED_NAMES = {
    "corpus.phrases.FrozenPhrases": "embeddings.FrozenPhrases",
    "corpus.phrases.Phrases": "embeddings.Phrases",
    "corpus.phrases._JoinedCorpus": "embeddings.corpus.phrases.learning._JoinedCorpus",
    "corpus.reading.Recipe": "embeddings.corpus.reading.TextSettings",
    "corpus.sources.ReadSettings": "types.SimpleNamespace",
    "scoring.dense.DenseModel": "embeddings.DenseModel",
    "scoring.neighbours.ResidentTable": "embeddings.scoring.neighbours.exact.ResidentTable",
}
for _part in Path(__file__).parent.glob("_migrations_*.py"):  # FORWARD: until these are folded in here
    _names = vars(importlib.import_module(f"embeddings.{_part.stem}"))
    _MOVED_MODULES |= _names.get("MOVED_MODULES", {})
    _MOVED_NAMES |= _names.get("MOVED_NAMES", {})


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


class FormerModuleFinder:
    """Last on `sys.meta_path`, so it is asked only for modules that have no file."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        former = (*_MOVED_MODULES, *(moved.rpartition(".")[0] for moved in _MOVED_NAMES))
        if package != "embeddings" or not any(f"{each}.".startswith(f"{path}.") for each in former):
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = former_names(module.__name__)
