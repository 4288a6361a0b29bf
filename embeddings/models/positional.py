"""CBOW with learned weights for each position, a rate for each row and a wide start."""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting
from embeddings._public import public
from embeddings._types import CorpusLike, PathOrFile
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.base import OwnTable
from embeddings.models.kinds import KINDS
from embeddings.models.settings import DefaultFloat, Settings
from embeddings.models.state import rows_at
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState, sums_by_context
from embeddings.scoring.neighbours.cosines import unit
from embeddings.training.recipe import Architecture, Frozen
from embeddings.training.tables import OUTPUT_TABLE, OUTPUTS, WORD_TABLE, WORDS, Tables, TableSpec, copy_of
from embeddings.training.windows.positional import CONTEXT_TABLE, POSITION_TABLE, WEIGHTED, PositionalLearner
from embeddings.training.windows.recipe import WindowArchitecture, row_rates, subsampling
from embeddings.vectors.positional_vectors import JoinedTable, following_edits, marks_of
from embeddings.vectors.storage import storage_of

logger = logging.getLogger(__name__)

WIDEST_WINDOW = 1000
# By effort: the epochs for a corpus of ten million words, the most for any, and the negatives.
_EFFORTS = {"quick": (1, 10, 11), "full": (5, 40, 17)}
_CHOSEN = ("epochs", "negative", "alpha", "sample", "start")
_ONE_EPOCHS_ALPHA, _MOST_MEAN_RATE = 0.15, 0.2
_THINNED_FROM = 1500  # occurrences, after which more of a word teach it little


def settings_for(effort: str, counts: np.ndarray, size: int, given: dict[str, Any]) -> dict[str, Any]:
    """The rule of `effort`, which docs/tuning.md states. Each step goes on from what was `given`."""
    words, (usual_epochs, most_epochs, negative) = max(1, int(counts.sum())), _EFFORTS[effort]
    epochs = given.get("epochs") or min(most_epochs, max(1, round(usual_epochs * (words / 1e7) ** -0.4)))
    # Thinning all words alike would only widen the window, so none is thinned below the mean count.
    sample = given.get("sample", min(0.5, max(_THINNED_FROM, words / len(counts)) / words))
    uses = np.maximum(counts, 1) * subsampling(counts, sample)
    # The rate falls with the epochs as a row's does with its uses. A window's words all step at once, so
    # their mean rate is bounded too: in text the frequent words keep it low, and in walks nothing does.
    steady = _MOST_MEAN_RATE / np.average(row_rates(uses), weights=uses)
    alpha = given.get("alpha") or min(_ONE_EPOCHS_ALPHA / math.sqrt(epochs), steady)
    start = min(0.25, 3 * alpha) * math.sqrt(100 / size)  # rows begin equally long at any size
    rounded = {
        name: float(f"{value:.2g}")
        for name, value in (("alpha", alpha), ("sample", sample), ("start", start))
    }
    return {"epochs": epochs, "negative": negative, **rounded} | given


class PositionalState(WindowState):
    """`wv.vectors` is made of a word's input row and its output row, and an edit to it finds its way back."""

    kind = KINDS["PositionalCBOW"]
    TABLES = (OUTPUT_TABLE, CONTEXT_TABLE, POSITION_TABLE)

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[np.ndarray] = []  # of the vectors as they were made, to tell edits by

    def architecture(self, settings: Settings) -> WindowArchitecture:
        if settings.sg or settings.hs or not settings.negative:
            raise SettingError(
                f"PositionalCBOW has no sg= or hs=, and needs {setting('negative', ...)} of at least 1."
            )
        window = whole_number("window", settings.window, 1, WIDEST_WINDOW)
        tables = (
            replace(CONTEXT_TABLE, spread=settings.start),
            OUTPUT_TABLE,
            replace(POSITION_TABLE, rows=2 * window),
        )
        return WindowArchitecture(
            tables, settings.vector_size, PositionalLearner, WEIGHTED, window, row_rates=True
        )

    def chosen_settings(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        given = {name: getattr(settings, name) for name in _CHOSEN if name not in settings.automatic}
        found = settings_for(settings.effort, counts, settings.vector_size, given)
        if chosen := {name: found[name] for name in settings.automatic if name in _CHOSEN}:
            shown = ", ".join(f"{name} {value:g}" for name, value in chosen.items())
            logger.info("For %s effort on %s words: %s.", settings.effort, f"{counts.sum():,}", shown)
        return chosen

    def frozen_rows(self, architecture: Architecture) -> Frozen:
        """A vector is held by holding both of its rows. Its lock is in `wv`, as with Word2Vec."""
        found = super().frozen_rows(replace(architecture, tables=(WORD_TABLE, OUTPUT_TABLE)))
        if found.get(OUTPUTS) is True and len(self.pretrained_rows) and not self.train_count:
            # The other words' outputs are zeros, and would have been most of their vectors.
            found[OUTPUTS] = np.isin(np.arange(len(self.wv)), self.pretrained_rows).view(np.uint8)
        if WORDS in found:
            words, outputs = found[WORDS], found.get(OUTPUTS, False)
            found[OUTPUTS] = words is True or outputs is True or words | outputs
        return found

    def pretrained_tables(self, architecture: Architecture) -> list[TableSpec]:
        return list(architecture.tables)

    def start_from(self, rows: np.ndarray, vectors: np.ndarray, tables: Tables, is_new: bool) -> None:
        weights = tables.pop("position_weights", None)
        if "input_rows" not in tables:  # plain vectors give both rows their direction
            started = unit(vectors) * np.linalg.norm(
                self.own_tables["input_rows"][rows], axis=1, keepdims=True
            )
            tables = {"input_rows": started, "syn1neg": started} | (tables if OUTPUTS in self.freeze else {})
        elif weights is not None and is_new:
            self.hold(POSITION_TABLE, copy_of(weights))
        self.write_own_rows(rows, tables)
        self.compose()

    def hidden_rows(
        self, settings: Settings, rows: np.ndarray, lengths: np.ndarray, all_before: bool
    ) -> np.ndarray:
        inputs, weights = self.own_tables["input_rows"], self.own_tables["position_weights"]
        centres = offsets_of(lengths)[:-1] + (lengths if all_before else (lengths + 1) // 2)
        places = np.arange(len(rows)) - np.repeat(centres, lengths) + len(weights) // 2
        is_used = (rows >= 0) & (places >= 0) & (places < len(weights))
        sums, counts = sums_by_context(
            lambda some: inputs[rows[some]] * weights[places[some]], is_used, lengths, inputs.shape[1]
        )
        return sums / np.sqrt(len(weights) * counts)

    def compose(self, moving: bool = False) -> None:
        self.marks = []
        self.wv.vectors = JoinedTable(
            self.own_tables["input_rows"], self.own_tables["syn1neg"], moving, self.marks
        )

    def after_opening(self) -> None:
        """The vectors count as unedited. Mapped ones are left unread."""
        if self.wv.vectors.flags.writeable:
            self.marks = [marks_of(self.wv.vectors)]

    def followed(self) -> Self:
        state = super().followed()
        storage, own = storage_of(state.wv), state.own_tables
        if "input_rows" in own and storage.is_made and not storage.refusal:
            vectors, marks = np.asarray(storage.table()), next(iter(state.marks), None)
            if edited := following_edits(vectors, own["input_rows"], own["syn1neg"], marks):
                state.own_tables = own | {"input_rows": edited[0], "syn1neg": edited[1]}
                state.marks = [marks_of(vectors)]
        return state

    def follow_vectors(self) -> None:
        self.commit(self.followed())

    def reorder_words(self, former_rows: np.ndarray) -> None:
        super().reorder_words(former_rows)
        self.marks = [rows_at(marks, former_rows) for marks in self.marks]


_NS_EXPONENT = DefaultFloat(PositionalState.kind.defaults["ns_exponent"])


@public()
class PositionalCBOW(WindowModel):
    """The best word vectors for the time spent, in `wv`.

    `effort` is "quick" or "full". When the vocabulary is built, it chooses each of `epochs`, `negative`,
    `alpha`, `sample` and `start` that is not given; `automatic` names those. Input rows begin uniform within
    `start` of zero. The other arguments are Word2Vec's.
    """

    _STATE = PositionalState

    input_rows = OwnTable()
    position_weights = OwnTable()

    def __init__(
        self,
        sentences: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        *,
        effort: str = "full",
        vector_size: int = 100,
        window: int = 8,
        epochs: int | None = None,
        negative: int | None = None,
        alpha: float | None = None,
        sample: float | None = None,
        start: float | None = None,
        min_alpha: float = 0.0001,
        ns_exponent: float = _NS_EXPONENT,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        max_final_vocab: int | None = None,
        max_waiting_words: int | None = None,
        sorted_vocab: int = 1,
        trim_rule: TrimRule | None = None,
        seed: int = 1,
        workers: int | None = None,
        callbacks: Iterable[object] = (),
        comment: str | None = None,
        **options: Any,
    ) -> None:
        arguments = dict(locals())
        automatic = [name for name in _CHOSEN if arguments[name] is None]
        # Until there is a vocabulary, those for a corpus of ten million words stand in.
        usual = settings_for("quick" if effort == "quick" else "full", np.full(10**4, 10**3), 100, {})
        arguments |= {name: usual[name] for name in automatic}
        self._start(sentences, arguments | {"automatic": automatic}, options)
