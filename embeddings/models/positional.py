"""CBOW with learned weights for each position, a rate for each row and a wide start."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import advice, setting
from embeddings._public import public
from embeddings._types import CorpusLike, PathOrFile
from embeddings.corpus.arrays import offsets_of
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.base import OwnTable
from embeddings.models.effort import Pace, rounded
from embeddings.models.kinds import KINDS
from embeddings.models.settings import DefaultFloat, Settings, check_setting
from embeddings.models.state import rows_at
from embeddings.models.training_input import AnyCorpus
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState, sums_by_context
from embeddings.scoring.neighbours.cosines import unit
from embeddings.training.recipe import Architecture, Frozen
from embeddings.training.tables import OUTPUT_TABLE, OUTPUTS, WORD_TABLE, WORDS, Tables, TableSpec, copy_of
from embeddings.training.windows.positional import CONTEXT_TABLE, POSITION_TABLE, WEIGHTED, PositionalLearner
from embeddings.training.windows.recipe import WindowArchitecture
from embeddings.vectors.keyed import FastTextKeyedVectors, empty_subword_vectors
from embeddings.vectors.positional_vectors import JoinedTable, SpelledTables, following_edits, marks_of
from embeddings.vectors.storage import edited_aside, storage_of
from embeddings.vectors.subword_fitting import MAX_N, MIN_N, buckets_for, require_room

WIDEST_WINDOW = 1000
_NEGATIVES = {"quick": 11, "full": 17}
# Until there is a vocabulary, the settings for a corpus of ten million words stand in.
_USUAL = {"epochs": 5, "negative": 17, "alpha": 0.067, "sample": 0.00011, "start": 0.2, "min_count": 5}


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
        if not settings.effort:
            raise SettingError(
                f"PositionalCBOW has no settings of gensim's to keep. Give {setting('effort', 'quick')} or "
                f"{setting('effort', 'full')}."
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

    def arguments(self, settings: Settings) -> dict[str, int]:
        return {"subwords": self.has_subwords}

    @property
    def has_subwords(self) -> bool:
        return isinstance(self.wv, FastTextKeyedVectors)

    def subword_settings(self) -> dict[str, Any]:
        """The n-grams take no part in training, and their buckets follow from the vocabulary."""
        return {"subwords": self.has_subwords}

    def pace(self, settings: Settings) -> Pace:
        return Pace()

    def by_effort(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        found = super().by_effort(settings, counts)
        start = min(0.25, 3 * found["alpha"]) * math.sqrt(
            100 / settings.vector_size
        )  # equally long at any size
        return {"negative": _NEGATIVES[str(settings.effort)], "start": rounded(start)} | found

    def after_growth(self, settings: Settings, first: int, corpus: AnyCorpus | None) -> None:
        if self.has_subwords:  # now, and not once the training is done
            require_room(len(self.wv), settings.vector_size)

    def frozen_rows(self, architecture: Architecture) -> Frozen:
        """A vector is held by holding both of its rows. Its lock is in `wv`, as with Word2Vec."""
        found = super().frozen_rows(replace(architecture, tables=(WORD_TABLE, OUTPUT_TABLE)))
        if found.get(OUTPUTS) is True and len(self.pretrained_rows) and not self.train_count:
            # The other words' outputs are zeros, and would have been most of their vectors.
            found[OUTPUTS] = np.isin(np.arange(len(self.wv)), self.pretrained_rows).view(np.uint8)
        if WORDS in found and self.has_subwords:
            raise SettingError(
                f"With {setting('subwords', True)} every vector is mixed with its spelling, so none can be "
                "frozen. Train without it, and then add subwords with "
                + advice("wv.with_subwords(mix=0).", "`embeddings export --subwords --mix 0`.")
            )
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
        joined = JoinedTable(self.own_tables["input_rows"], self.own_tables["syn1neg"], moving, self.marks)
        if not self.has_subwords:
            self.wv.vectors = joined
            return
        tables = SpelledTables(joined, self.wv.index_to_key, self.counts()).lazy_tables()
        with edited_aside(self.wv) as aside:
            for name, value in (tables | {"bucket": len(tables["vectors_ngrams"])}).items():
                setattr(aside, name, value)

    def after_opening(self) -> None:
        """The vectors count as unedited. Mapped ones are left unread, if the two rows alone give them."""
        if self.wv.vectors.flags.writeable or self.has_subwords:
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
    `alpha`, `sample`, `start` and `min_count` that is not given; `automatic` names those. Input rows begin
    uniform within `start` of zero. With `subwords`, `wv` is as `with_subwords` makes it, after every run.
    The other arguments are Word2Vec's.
    """

    _STATE = PositionalState
    _state: PositionalState

    input_rows = OwnTable()
    position_weights = OwnTable()

    def __init__(
        self,
        sentences: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        *,
        effort: str = "full",
        subwords: bool = False,
        vector_size: int = 100,
        window: int = 8,
        epochs: int | None = None,
        negative: int | None = None,
        alpha: float | None = None,
        sample: float | None = None,
        start: float | None = None,
        min_alpha: float = 0.0001,
        ns_exponent: float = _NS_EXPONENT,
        min_count: int | None = None,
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
        automatic, wv = [name for name in _USUAL if arguments[name] is None], None
        arguments |= {name: _USUAL[name] for name in automatic}
        if check_setting("subwords", subwords):
            wv = empty_subword_vectors(check_setting("vector_size", vector_size), MIN_N, MAX_N, 0, typos=True)
        self._start(sentences, arguments | {"automatic": automatic}, options, wv=wv)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        report, words = {} if report is None else report, vocab_size or len(self.wv)
        if self.subwords:
            report |= {
                "syn0_vocab": 4 * self.vector_size * words,
                "syn0_ngrams": 4 * self.vector_size * buckets_for(words),
            }
        return super().estimate_memory(vocab_size, report)

    @property
    def subwords(self) -> bool:
        return self._state.has_subwords
