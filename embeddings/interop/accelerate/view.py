"""gensim's model as the kernels see it. Its tables are not copied, and nothing is stored on it."""

import operator
import sys
import weakref
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import gensim
import numpy as np
from gensim.models import Word2Vec

from embeddings._messages import warn
from embeddings.corpus.arrays import offsets_of
from embeddings.errors import SettingError, StateError
from embeddings.interop.gensim_conversion import GENSIM_CLASSES, NULL_WORD, blank_model, gensims_tree
from embeddings.models.settings import Options, Settings
from embeddings.models.window_state import window_state_of
from embeddings.training.tables import NODES, PADDING, WORDS, Tables, for_kernels
from embeddings.training.windows.frozen_tables import FrozenModel
from embeddings.training.windows.recipe import CONCATENATION, WindowRecipe

# gensim's compiled routines, which some programs replace with their own.
_ROUTINES = {
    "Word2Vec": ("train_batch_sg", "train_batch_cbow"),
    "FastText": ("train_batch_any",),
    "Doc2Vec": ("train_document_dbow", "train_document_dm", "train_document_dm_concat"),
}
# What a view is made from. Building a vocabulary, or adding to one, replaces raw_vocab.
_SHAPING = (
    *("wv", "dv", "raw_vocab", "cum_table", "sg", "hs", "negative", "sample", "window", "shrink_windows"),
    *("cbow_mean", "dbow_words", "dm_concat", "dm_tag_count", "seed", "workers"),
)
_COMPILED = ("cython_function_or_method", "builtin_function_or_method")


@dataclass(frozen=True, eq=False, kw_only=True)
class _GensimRecipe(WindowRecipe):
    """Samples from gensim's own tables. After an update or an edit they do not follow from the counts."""

    sample_ints: np.ndarray
    noise_weights: np.ndarray

    @cached_property
    def keep_chances(self) -> np.ndarray:
        return self.sample_ints.astype(np.uint64) if self.sample else super().keep_chances

    def relative_noise(self) -> np.ndarray:
        return self.noise_weights / self.noise_weights.max() if self.negative else super().relative_noise()


class GensimView:
    """What takes time in proportion to the vocabulary, made once so that a short call stays cheap.

    It raises an EmbeddingsError, which gives the reason, for a model that the kernels cannot serve.
    """

    stall_timeout = Options.stall_timeout

    def __init__(self, model: Word2Vec) -> None:
        self.kind = next(kind for kind in GENSIM_CLASSES if isinstance(model, getattr(gensim.models, kind)))
        ours = blank_model(self.kind, model)
        self.settings, self._state = Settings.of(ours), window_state_of(ours)
        # The state only reads the arrays of its vectors, which gensim's have under the same names.
        self._state.wv = model.wv
        if self._state.kind.has_tags:
            self._state.dv = model.dv
        self._made_from, self._sizes = _shaping(model), _sizes(model)
        self._sampling = list(map(np.copy, _sampling_tables(model)))
        self.recipe = self._recipe(model)
        self._shapes = self.recipe.shapes
        self._padding: tuple[Any, Any] = None, None

    def fits(self, model: Word2Vec, thoroughly: bool) -> bool:
        """To be thorough is to look for edits within arrays, which costs more than one inference does."""
        is_same = all(map(operator.is_, self._made_from, _shaping(model))) and self._sizes == _sizes(model)
        return is_same and (
            not thoroughly or all(map(np.array_equal, self._sampling, _sampling_tables(model)))
        )

    @cached_property
    def frozen_model(self) -> FrozenModel:
        return FrozenModel.for_inference(self.recipe)

    def tables(self, model: Word2Vec, writing: bool, without: str | None = None) -> Tables:
        """One that gensim would misread or crash on (of another type, or read-only) is replaced by a copy."""
        tables = {}
        for spec in self.recipe.architecture.tables:
            if spec.name not in (PADDING, without):
                owner = model if spec.owner is None else getattr(model, spec.owner)
                table = (np.asarray if writing else np.asanyarray)(getattr(owner, spec.attribute, None))
                shape = self._shapes[spec.name]
                if table.shape != shape:
                    raise StateError(f"Its {spec.attribute} has the shape {table.shape}, and not {shape}.")
                tables[spec.name] = for_kernels(table, writing)
                if writing and tables[spec.name] is not table:
                    setattr(owner, spec.attribute, tables[spec.name])
        if PADDING in self._shapes:
            words, padding = self._padding
            if words is not tables[WORDS]:  # inference keeps its set-up while it gets the very same arrays
                padding = tables[WORDS][self._null : self._null + 1]
                self._padding = tables[WORDS], padding
            tables[PADDING] = padding
        return tables

    def locked_recipe(self) -> WindowRecipe:
        """With the rows frozen that gensim's lock arrays name."""
        frozen = self._state.frozen_rows(self.recipe.architecture)
        words = frozen.get(WORDS, False)
        if PADDING in self._shapes and (words if isinstance(words, bool) else words[self._null]):
            frozen[PADDING] = True
        return self.recipe.sharing(frozen=frozen) if frozen else self.recipe

    def _recipe(self, model: Word2Vec) -> WindowRecipe:
        settings, state, words = self.settings, self._state, len(model.wv)
        counts, architecture = state.counts().copy(), state.architecture(settings)
        # In gensim's tree the busiest nodes come last.
        specs = (replace(s, has_hot_rows=False) if s.name == NODES else s for s in architecture.tables)
        buckets = getattr(model.wv, "buckets_word", None)
        by_word = model.wv.expandos | {"cum_table": model.cum_table, "buckets_word": buckets}

        def of_words(name: str, is_needed: object) -> Any:
            if is_needed and (by_word.get(name) is None or len(by_word[name]) != words):
                raise StateError(f"Its {name} does not cover its {words:,} words.")
            return by_word[name] if is_needed else np.zeros(0)

        tree = ngrams = None
        if settings.hs:
            of_words("code", True)
            if not all(isinstance(path, np.ndarray) for path in of_words("point", True)):
                raise StateError("Some of its words have no place in its tree.")
            tree, _ = gensims_tree(model, list(range(words)), None, np.asarray)
        if architecture.buckets:
            rows = of_words("buckets_word", True)
            ngrams = offsets_of(list(map(len, rows))), np.concatenate(rows).astype(np.int32)
        if architecture.combination == CONCATENATION:
            self._null = model.wv.get_index(NULL_WORD)
        noise_weights = np.diff(np.asarray(of_words("cum_table", settings.negative), np.float64), prepend=0)
        if settings.negative and not (noise_weights.min() >= 0 and noise_weights.any()):
            raise StateError("Its cum_table does not rise.")
        return _GensimRecipe(
            architecture=replace(architecture, tables=tuple(specs)),
            shrink_windows=settings.shrink_windows,
            negative=settings.negative,
            ns_exponent=settings.ns_exponent,
            sample=settings.sample,
            counts=counts,
            tree=tree,
            ngrams=ngrams,
            tags=state.tag_count,
            sample_ints=np.array(of_words("sample_int", settings.sample)),
            noise_weights=noise_weights,
        )


@dataclass
class ModelMemo:
    """What is remembered of a model while it lives. Nothing in it may refer to the model."""

    view: GensimView | None = None
    training: Any = None  # between two epochs of one call
    reasons: set[str] = field(default_factory=set)

    def view_of(self, model: Word2Vec, thoroughly: bool) -> GensimView:
        view = self.view
        if view is None or not view.fits(model, thoroughly):
            view = self.view = GensimView(model)
        _check_routines(view.kind)
        return view

    def leave_to_gensim(self, work: str, reason: Exception) -> None:
        if str(reason) not in self.reasons:
            self.reasons.add(str(reason))
            warn(f"gensim itself does this model's {work}, at its own speed. {reason}")


_memos: dict[int, ModelMemo] = {}  # by identity, since a subclass may not be hashable


def memo_of(model: Word2Vec) -> ModelMemo:
    if id(model) not in _memos:
        _memos.setdefault(id(model), ModelMemo())
        weakref.finalize(model, _memos.pop, id(model), None)
    return _memos[id(model)]


def _shaping(model: Word2Vec) -> list[object]:
    return [*map(vars(model).get, _SHAPING), getattr(model.wv, "buckets_word", None)]


def _sizes(model: Word2Vec) -> tuple[int, int]:
    return len(model.wv), len(getattr(model, "dv", ()))


def _sampling_tables(model: Word2Vec) -> list[np.ndarray]:
    return [model.cum_table, *map(model.wv.expandos.get, ("count", "sample_int"))]


def _check_routines(kind: str) -> None:
    module = sys.modules[getattr(gensim.models, kind).__module__]
    for name in _ROUTINES[kind]:
        if type(getattr(module, name, len)).__name__ not in _COMPILED:
            raise SettingError(f"{module.__name__}.{name} was replaced, and the kernels would pass it by.")
