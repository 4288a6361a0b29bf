"""The state of a model that learns from windows of words, against noise words or a tree."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError
from embeddings.models.effort import Pace, min_count_for, settings_for
from embeddings.models.settings import Settings
from embeddings.models.state import ModelState
from embeddings.models.training_input import AnyCorpus
from embeddings.scoring.neighbours.cosines import unit
from embeddings.training.schedule import Schedule
from embeddings.training.tables import NODE_TABLE, NODES, OUTPUT_TABLE, WORD_TABLE, Tables, TableSpec
from embeddings.training.windows.frozen_tables import FrozenModel, Passes
from embeddings.training.windows.learners import plain_learner
from embeddings.training.windows.recipe import EACH, MEAN, SUM, WindowArchitecture, WindowRecipe
from embeddings.training.windows.tree import Tree, build_tree, graft, reordered
from embeddings.vectors.storage import storage_of

logger = logging.getLogger(__name__)

_WORDS_GLANCED_AT, _COSINE_OF_UNLEARNED = 200, 0.9
_BLOCK_NUMBERS = 1 << 18  # of the input rows that are gathered at a time


class WindowState(ModelState):
    TABLES: ClassVar[tuple[TableSpec, ...]] = (OUTPUT_TABLE, NODE_TABLE)
    # For `Pace`. Higher ones leave the vectors noisy.
    HIGHEST_RATES: ClassVar[tuple[float, float]] = (0.05, 0.025)

    tree: Tree | None  # of hierarchical softmax

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[str, Any] = {}  # between calls, and shared with snapshots: see `recipe`

    def architecture(self, settings: Settings) -> WindowArchitecture:
        return window_architecture(settings, (WORD_TABLE,))

    def recipe(self, settings: Settings) -> WindowRecipe:
        """One takes time in proportion to the vocabulary, so the last one serves while it is right.

        Users edit counts and keys in place, so those are compared with copies, at the speed of memory.
        """
        counts, architecture = self.counts(), self.architecture(settings)
        if settings.hs and self.tree is None:
            self.tree = build_tree(counts)
        tree, ngrams = self.tree if settings.hs else None, self.ngram_index()
        plain: dict[str, Any] = {
            "architecture": architecture,
            "tags": self.tag_count,
            "shrink_windows": settings.shrink_windows,
            "negative": settings.negative,
            "ns_exponent": settings.ns_exponent,
            "sample": settings.sample,
        }
        made_for, last = self._kept.get("recipe", (None, None))
        if (
            made_for == plain
            and last.tree is tree
            and last.ngrams is ngrams
            and np.array_equal(last.counts, counts)
        ):
            return last
        recipe = WindowRecipe(counts=counts.copy(), tree=tree, ngrams=ngrams, **plain)
        self._kept["recipe"] = plain, recipe
        return recipe

    def chosen_min_count(self, settings: Settings, words: int) -> int | None:
        return min_count_for(words) if settings.effort and "min_count" in settings.automatic else None

    def chosen_settings(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        if not settings.effort:
            return {}
        found = self.by_effort(settings, counts) | {"min_count": settings.min_count}
        if chosen := {name: value for name, value in found.items() if name in settings.automatic}:
            shown = ", ".join(setting(name, value) for name, value in chosen.items())
            logger.info("For %s effort on %s words, chose %s.", settings.effort, f"{counts.sum():,}", shown)
        return chosen

    def chosen_for_update(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        """A model that began small must not take a large corpus in 40 epochs, with its every typing error."""
        if not settings.effort:
            return {}
        found = {"epochs": self.by_effort(settings, counts)["epochs"], "min_count": settings.min_count}
        return {name: value for name, value in found.items() if name in settings.automatic}

    def after_first_run(self, settings: Settings) -> None:
        """At gensim's settings a small corpus teaches little but what all words have in common."""
        storage = storage_of(self.wv)
        if settings.effort or storage.untrained or len(self.wv) < _WORDS_GLANCED_AT:
            return
        rows = np.linspace(0, len(self.wv) - 1, _WORDS_GLANCED_AT).astype(np.int64)
        mean = unit(np.asarray(storage.table(derive=False)[rows], np.float32)).mean(axis=0)
        if (cosine := float(mean @ mean)) > _COSINE_OF_UNLEARNED:
            logger.warning(
                "The word vectors have barely learned: their mean cosine with each other is %.2f. Give %s, "
                "which chooses the epochs and the rate for the corpus.",
                cosine,
                setting("effort", "full"),
            )

    def by_effort(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        """What the rule gives, for the settings that are `automatic` and for others."""
        assert settings.effort
        given = {name: value for name, value in vars(settings).items() if name not in settings.automatic}
        is_pretrained = self.options.pretrained is not None or len(self.pretrained_rows) > 0
        return settings_for(settings.effort, counts, self.pace(settings), given, is_pretrained)

    def pace(self, settings: Settings) -> Pace:
        """The mean of a context is short, and so are the steps that it gives the outputs."""
        factor = 2 if self.architecture(settings).combination == MEAN and not settings.hs else 1
        return Pace(factor, self.HIGHEST_RATES, self.kind.has_tags)

    def ngram_index(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Each word's start among the rows of n-grams, and those rows."""
        return None

    def hidden_rows(
        self, settings: Settings, rows: np.ndarray, lengths: np.ndarray, all_before: bool
    ) -> np.ndarray:
        """What each context predicts by, given their rows end to end. An unknown word's row is -1.

        Where places matter, the first half of a context stands before the centre, unless it is `all_before`.
        """
        inputs = storage_of(self.wv).table()
        sums, counts = sums_by_context(lambda some: inputs[rows[some]], rows >= 0, lengths, inputs.shape[1])
        return sums / counts if settings.cbow_mean else sums

    def check_sentences(self, longest: int) -> None:
        if longest == 1 and not self.kind.has_tags and not self.train_count:
            raise InputError(
                "Every sentence of the corpus is a single token, so no word has a context to learn from. "
                + advice(
                    "Give each sentence as a list of its tokens, or as a line with spaces between them.",
                    "Give each sentence a line, with spaces between its tokens.",
                )
            )

    def held_out_loss(
        self, settings: Settings, corpus: EncodedCorpus, stall_timeout: float | None
    ) -> Callable[[], float | None]:
        frozen = FrozenModel(recipe := self.recipe(settings))
        # Document vectors have to be inferred first; word models are only measured.
        schedule, epochs = Schedule(0, 0), 1
        if self.kind.infers:
            schedule, epochs = Schedule(settings.alpha, settings.min_alpha), settings.epochs
        passes = Passes(schedule, epochs, settings.seed, settings.workers, stall_timeout)
        return lambda: frozen.run(self.tables(recipe.architecture), corpus, passes)[1].mean_loss

    def sole_holders(self) -> list[object]:
        self._kept = {}
        return super().sole_holders()

    # The tree.

    def forget_learning(self) -> None:
        super().forget_learning()
        self.tree = None

    def after_growth(self, settings: Settings, first: int, corpus: AnyCorpus | None) -> None:
        if settings.hs:
            self.tree = graft(self.tree, self.counts()) if first and self.tree else build_tree(self.counts())

    def means_the_same(self, spec: TableSpec, old: Self) -> bool:
        return spec.name != NODES or bool(
            self.tree and old.tree and all(map(np.array_equal, self.tree, old.tree))
        )

    def reorder_words(self, former_rows: np.ndarray) -> None:
        super().reorder_words(former_rows)
        if self.tree is not None:
            self.tree = reordered(graft(self.tree, self.counts()[np.argsort(former_rows)]), former_rows)

    def other_tensors(self) -> Tables:
        return {f"tree.{name}": array for name, array in self.tree._asdict().items()} if self.tree else {}

    def take_other_tensors(self, tensors: Tables) -> None:
        self.tree = (
            Tree(*(tensors[f"tree.{name}"] for name in Tree._fields)) if "tree.nodes" in tensors else None
        )


def window_state_of(model: object) -> WindowState:
    return vars(model)["_state"]


def window_architecture(
    settings: Settings,
    inputs: tuple[TableSpec, ...],
    trains_words: bool = True,
    output_size: int | None = None,
) -> WindowArchitecture:
    """That of gensim's settings, over these tables of inputs."""
    if not (settings.hs or settings.negative):
        raise SettingError(
            f"With {setting('hs', 0)} and {setting('negative', 0)} nothing would be learned. "
            f"Set {setting('hs', 1)}, or {setting('negative', 5)}."
        )
    if settings.window == 0 and trains_words:
        raise SettingError(
            f"With {setting('window', 0)} no word has a context, so give a window of 1 or more. Only DBOW "
            "needs none, unless it trains words too."
        )
    outputs = (OUTPUT_TABLE,) * bool(settings.negative) + (NODE_TABLE,) * settings.hs
    if output_size is not None:
        outputs = tuple(replace(spec, width=output_size) for spec in outputs)
    combination = EACH if settings.sg else MEAN if settings.cbow_mean else SUM
    tables, window = (inputs[0], *outputs, *inputs[1:]), settings.window if trains_words else 0
    return WindowArchitecture(
        tables, settings.vector_size, plain_learner, combination, window, row_rates=settings.row_rates
    )


def sums_by_context(
    terms_at: Callable[[np.ndarray], np.ndarray], is_used: np.ndarray, lengths: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For contexts laid end to end: the sum of each one's used terms, and their number or else 1."""
    owners, used = np.repeat(np.arange(len(lengths)), lengths), np.flatnonzero(is_used)
    sums, step = np.zeros((len(lengths), size), np.float32), max(1, _BLOCK_NUMBERS // size)
    for block in (used[start : start + step] for start in range(0, len(used), step)):
        present, firsts = np.unique(owners[block], return_index=True)
        sums[present] += np.add.reduceat(terms_at(block), firsts, dtype=np.float32)
    counts = np.maximum(np.bincount(owners[used], minlength=len(lengths)), 1)
    return sums, counts.astype(np.float32)[:, None]
