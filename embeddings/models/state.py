"""ModelState: the one owner of all that a model has learned and done.

It is whole at every moment, to a signal handler and another thread too. Training changes numbers within
the tables and nothing else. Any other change is made on a `snapshot`, and `commit` takes that in one step.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from embeddings._messages import advice, setting, warn
from embeddings._types import Key
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.pending_counts import PendingCounts
from embeddings.errors import DivergenceError, InputError, SettingError, StateError
from embeddings.io.output import OpenedFile
from embeddings.io.stored_objects import Annotated
from embeddings.models.kinds import Kind
from embeddings.models.setting_types import Freeze
from embeddings.models.settings import Options, Settings
from embeddings.models.training_input import AnyCorpus, CorpusCache
from embeddings.text.pipeline import Pipeline
from embeddings.training.history import HistoryRecord
from embeddings.training.interrupts import tidy_after
from embeddings.training.recipe import Architecture, Frozen, Recipe
from embeddings.training.tables import OUTPUTS, Tables, TableSpec, for_kernels
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.storage import RANDOM_WORDS, at_once, storage_of

COUNTERS = (
    "corpus_count",
    "corpus_total_words",
    "effective_min_count",
    "train_count",
    "total_train_time",
    "min_alpha_yet_reached",
    "running_training_loss",
)
# An attribute of each key, from when a trained model takes new words until it has next been trained: its
# count before that.
EARLIER = "earlier_count"
_Result = TypeVar("_Result")


class NumberedCorpus(NamedTuple):
    """Documents that came without tags, and were numbered from `first` on."""

    first: int
    documents: int
    fingerprint: str | None


class ModelState(Annotated):
    """A kind's subclass sets `kind` and `TABLES` and gives its `architecture`. The rest it may override."""

    kind: ClassVar[Kind]
    TABLES: ClassVar[tuple[TableSpec, ...]] = ()  # all that the model itself may hold, and not its vectors

    wv: KeyedVectors
    dv: KeyedVectors  # only where the kind has tags
    pretrained_rows: np.ndarray

    def __init__(self) -> None:
        self.options = Options()
        self.own_tables: Tables = {}  # by attribute. Snapshots share the dict, so it is only ever replaced
        self.freeze: Freeze = {}
        self.numbered: list[NumberedCorpus] | None = None  # None where no record was kept
        self.vocabulary_report: dict[str, Any] = {}
        self.raw_vocab: dict[Key, int] = {}
        self.pending = PendingCounts()
        self.lifecycle_events = []
        self.corpus_count = self.corpus_total_words = self.effective_min_count = 0
        self.min_alpha_yet_reached = 0.0
        self.forget_learning()
        # What belongs to this process.
        self.corpora = CorpusCache(self.kind.has_tags)
        self.scanned: AnyCorpus | None = None  # between scan_vocab and prepare_vocab
        self.inference: Any = None  # what a kind that infers has prepared for that
        self.deferred: dict[str, Any] = {}  # what a constructor without a corpus was given for later calls
        self.opened: OpenedFile | None = None  # the file that it came from
        self.has_changed = False  # since then
        self._claim: dict[str, object] = {}

    # How the kind learns.

    def architecture(self, settings: Settings) -> Architecture:
        """Its tables and its learner. Settings that do not go together are refused here."""
        raise NotImplementedError

    def recipe(self, settings: Settings) -> Recipe:
        return Recipe(architecture=self.architecture(settings), counts=self.counts(), tags=self.tag_count)

    def chosen_min_count(self, settings: Settings, words: int) -> int | None:
        """For a model that has read so many words. None leaves it as it is."""
        return None

    def chosen_settings(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        """Those that follow from the counts of a new vocabulary. It is called on a draft."""
        return {}

    def chosen_for_update(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        """Those that are chosen again when the vocabulary grows to these counts."""
        return {}

    def after_first_run(self, settings: Settings) -> None:
        """A chance to say what became of it."""

    def arguments(self, settings: Settings) -> dict[str, int]:
        """The constructor's that the model keeps under another name, or on its vectors. They never change."""
        return {}

    def check_sentences(self, longest: int) -> None:
        """Refuse a corpus whose sentences are too short to learn from."""

    def held_out_loss(
        self, settings: Settings, corpus: EncodedCorpus, stall_timeout: float | None
    ) -> Callable[[], float | None]:
        """What measures the loss on a corpus whose ids are the model's rows."""
        raise SettingError(
            f"A {self.kind.name} cannot be scored on held-out text. Give another "
            f"{setting('validation', ...)}."
        )

    def frozen_rows(self, architecture: Architecture) -> Frozen:
        """What `freeze` names, and what gensim's lock arrays do."""
        shapes = architecture.shapes(len(self.wv), self.tag_count or 0)
        found = {spec.name: self._frozen_in(spec, shapes[spec.name][0]) for spec in architecture.tables}
        return {name: rows for name, rows in found.items() if rows is not False}

    def pretrained_tables(self, architecture: Architecture) -> list[TableSpec]:
        """Those to take from a whole pretrained model. Output rows are taken only to be frozen."""
        return [spec for spec in architecture.tables if spec.name == OUTPUTS and OUTPUTS in self.freeze]

    def start_from(self, rows: np.ndarray, vectors: np.ndarray, tables: Tables, is_new: bool) -> None:
        """Give some words pretrained vectors, and their rows of those `pretrained_tables` that were found."""
        storage_of(self.wv).write_rows(rows.tolist(), vectors)
        self.write_own_rows(rows, tables)

    # How its vectors follow from its tables.

    def compose(self, moving: bool = False) -> None:
        """Where `wv.vectors` is derived from other tables, have it made anew when it is next read.

        While the tables are `moving`, that is at every reading.
        """

    def after_opening(self) -> None:
        """The tables and the vectors have just come from a file or a pickle."""

    def followed(self) -> Self:
        """A snapshot whose own tables have followed what was done to `wv`, such as sorting it."""
        state = self.snapshot()
        if (former_rows := storage_of(state.wv).take_former_rows()) is not None:
            state.reorder_words(former_rows)
        return state

    def follow_vectors(self) -> None:
        """Become what `followed` gives. Only whoever builds or trains the model may call this."""
        if storage_of(self.wv).was_sorted:
            self.commit(self.followed())

    def reorder_words(self, former_rows: np.ndarray) -> None:
        for spec in self.TABLES:
            if spec.rows == "words" and (table := self.held(spec)) is not None:
                self.hold(spec, rows_at(table, former_rows))
        self.pretrained_rows = np.flatnonzero(np.isin(former_rows, self.pretrained_rows))

    # What else it keeps.

    def after_growth(self, settings: Settings, first: int, corpus: AnyCorpus | None) -> None:
        """This draft has just taken its words from `first` on, and their rows: from `corpus`, if any."""

    def means_the_same(self, spec: TableSpec, old: Self) -> bool:
        """Whether a table that has no row for each key can be kept, though the vocabulary was built anew."""
        return True

    def other_tensors(self) -> Tables:
        return {}

    def take_other_tensors(self, tensors: Tables) -> None:
        """Take what `other_tensors` gave, which is among these."""

    def pack_tables(self, tables: Tables) -> Tables:
        """Tensors for a copy of the model's tables, as a checkpoint holds the best ones."""
        return tables

    def unpack_tables(self, tensors: Tables) -> Tables:
        return tensors

    # Changing it.

    def forget_learning(self) -> None:
        self.history: list[HistoryRecord] = []
        self.train_count = 0
        self.total_train_time = self.running_training_loss = 0.0
        self.pretrained_rows = np.zeros(0, np.int64)
        self.origin: str | None = None  # a digest of the tables from which an unfinished run set out
        self.refuse(None)

    def exclusively(self, work: Callable[[], _Result]) -> _Result:
        """Do work that builds or trains the model, or refuse if other such work is under way."""
        token = object()

        def claimed() -> _Result:
            if self._claim.setdefault("by", token) is not token:
                raise StateError(
                    "This model is already being built or trained. Wait, or use a model for each thread."
                )
            storage_of(self.wv).verify()
            self.follow_vectors()
            self.has_changed = True
            return work()

        def release() -> None:
            if self._claim.get("by") is token:
                self._claim.clear()

        return tidy_after(claimed, release)

    def snapshot(self) -> Self:
        """A copy as of one moment, with vectors of its own. Its arrays are shared: only replace them."""
        vectors = self.vectors()
        originals = [self, *vectors.values()]
        copies: list[Any] = [object.__new__(type(each)) for each in originals]
        _update_at_once(copies, originals)
        for each in copies[1:]:
            storage_of(each).hold_still()
        vars(copies[0]).update(zip(vectors, copies[1:], strict=True))
        return copies[0]

    def commit(self, draft: Self) -> None:
        """Become `draft`, which is used up. `wv` and `dv` stay the objects that users hold."""
        vectors = self.vectors()
        drafted = [getattr(draft, name) for name in vectors]
        vars(draft).update(vectors, inference=None)
        _update_at_once([self, *vectors.values()], [draft, *drafted])

    def hold(self, spec: TableSpec, table: np.ndarray) -> None:
        if spec.owner is None:
            self.own_tables = self.own_tables | {spec.attribute: table}
        else:
            setattr(getattr(self, spec.owner), spec.attribute, table)

    def write_own_rows(self, rows: np.ndarray, values: Tables) -> None:
        for attribute, value in values.items():
            table = for_kernels(np.asarray(self.own_tables[attribute]), writing=True)
            table[rows] = value
            self.own_tables = self.own_tables | {attribute: table}

    def mark_random_words(self, architecture: Architecture) -> None:
        is_random = not architecture.trains_words and not len(self.pretrained_rows)
        storage_of(self.wv).mark_untrained(RANDOM_WORDS if is_random else None)

    def refuse(self, reason: str | None) -> None:
        """Make the vectors raise DivergenceError with `reason` when they are queried or saved."""
        for vectors in self.vectors().values():
            storage_of(vectors).refuse(reason)

    def sole_holders(self) -> list[object]:
        """Drop what is kept between calls, and return the objects that then hold all of the arrays."""
        self.inference = None
        if not self._claim:
            self.wv.vectors = self.wv.vectors  # no longer derived
        of_vectors = (holder for each in self.vectors().values() for holder in storage_of(each).holders())
        return [self, *of_vectors]

    # Reading it.

    @property
    def pipeline(self) -> Pipeline | None:
        """The word vectors carry it, so that it goes wherever they do."""
        return self.wv.pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Pipeline | None) -> None:
        self.wv.pipeline = pipeline

    @property
    def tag_count(self) -> int | None:
        return len(self.dv) if self.kind.has_tags else None

    def vectors(self) -> dict[str, KeyedVectors]:
        """Programs drop either, to save memory."""
        return {name: each for name in ("wv", "dv") if (each := vars(self).get(name)) is not None}

    def require_usable(self) -> None:
        self.counts()
        if reason := storage_of(self.wv).refusal:
            raise DivergenceError(reason)

    def counts(self) -> np.ndarray:
        if not len(self.wv):
            raise StateError("The model has no vocabulary. You must first build it with build_vocab().")
        counts = self.wv.expandos.get("count")
        if counts is None or len(counts) != len(self.wv):
            raise StateError("The words in wv have no counts. Add words with build_vocab(..., update=True).")
        return np.asarray(counts, np.int64)

    def subword_settings(self) -> dict[str, Any]:
        return dict(storage_of(self.wv).subword_settings() or {})

    def held(self, spec: TableSpec) -> np.ndarray | None:
        """Whatever is in a table's place, which a user may have emptied."""
        if spec.owner is None:
            return self.own_tables.get(spec.attribute)
        return getattr(getattr(self, spec.owner), spec.attribute, None)

    def table(self, spec: TableSpec, shape: tuple[int, int]) -> np.ndarray:
        """As an array of numbers of this shape, whatever a user has put in its place."""
        if (held := self.held(spec)) is None:
            raise SettingError(
                f"The model has no {spec.attribute}: its settings were changed after its vocabulary was "
                "built, or wv was replaced. Undo that, or call build_vocab(..., update=True); see also "
                "pretrained=."
            )
        table = np.asarray(held)
        if table.shape != shape or table.dtype.kind not in "fiu":
            raise InputError(
                f"{spec.attribute} (the table of {spec.name}) is {table.dtype} of shape {table.shape}, but "
                f"the model needs numbers of shape {shape}. To add words, call build_vocab(..., update=True)."
            )
        return table

    def tables(self, architecture: Architecture) -> Tables:
        shapes = architecture.shapes(len(self.wv), self.tag_count or 0)
        return {spec.name: self.table(spec, shapes[spec.name]) for spec in architecture.tables}

    def _frozen_in(self, spec: TableSpec, count: int) -> bool | np.ndarray:
        """True, False or a flag for each of the `count` rows."""
        named = self.freeze.get(spec.frozen_as or "", [])  # True, "pretrained" or keys
        owner = spec.owner and getattr(self, spec.owner)
        locks = np.asarray(getattr(owner, f"{spec.attribute}_lockf", [1]))
        if not named and locks.shape == (1,) and locks[0] == 1:
            return False
        if locks.ndim != 1 or len(locks) not in (1, count) or not ((locks == 0) | (locks == 1)).all():
            raise SettingError(
                f"{spec.attribute}_lockf must hold 0 (frozen) or 1, once or for each of the {count:,} "
                "rows. Fractions are not supported; see freeze=."
            )
        if named is True or (len(locks) and not locks.any()):
            return True
        if not named and locks.all():
            return False
        flags = np.zeros(count, np.uint8) | (locks == 0)
        if isinstance(named, str):
            flags[self.pretrained_rows] = 1
        elif named:
            rows = storage_of(self.dv if spec.rows == "tags" else self.wv).rows_of(named)
            flags[rows[rows >= 0]] = 1
            if unknown := [key for key, row in zip(named, rows, strict=True) if row < 0]:
                warn(
                    f"{len(unknown):,} of the keys in {advice('freeze', '--freeze-words')}, such as "
                    f"{unknown[0]!r}, are not in the model. Spell them as its vocabulary does."
                )
        return flags if flags.any() else False


def state_of(model: object) -> ModelState:
    """The door to a model for the rest of this package."""
    return vars(model)["_state"]


def rows_at(table: np.ndarray, former_rows: np.ndarray) -> np.ndarray:
    """Keys that were added to `wv` alone have no rows in the table yet, and get zeros."""
    return np.pad(table, ((0, len(former_rows) - len(table)), (0, 0)))[former_rows]


def _update_at_once(targets: Sequence[object], sources: Sequence[object]) -> None:
    """Give each target its source's attributes. The former values outlive that: freeing one may run code."""
    _former = [vars(target).copy() for target in targets]
    at_once((vars(target).update, vars(source)) for target, source in zip(targets, sources, strict=True))
