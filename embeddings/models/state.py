"""ModelState: the one owner of all that a model has learned and done.

It is whole at every moment, to a signal handler and another thread too. Training changes numbers within
the tables and nothing else. Any other change is made on a `snapshot`, and `commit` takes that in one step.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from embeddings._messages import advice, warn
from embeddings._types import Key
from embeddings.corpus.pending_counts import WaitingWords
from embeddings.errors import DivergenceError, InputError, SettingError, StateError
from embeddings.io.atomic import OpenedFile
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.io.stored_objects import Annotated, events_as_data
from embeddings.models.settings import Options, Settings
from embeddings.models.training_input import AnyCorpus, CorpusCache
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.training.interrupts import tidy_after
from embeddings.training.recipe import Architecture, Recipe
from embeddings.training.tables import (
    CONTEXT_TABLE,
    MODELS_OWN,
    NGRAMS,
    OUTPUT_TABLE,
    OUTPUTS,
    WORD_TABLE,
    WORDS,
    Tables,
    TableSpec,
)
from embeddings.training.tree import Tree, build_tree, graft, reordered
from embeddings.vectors import access, serialization
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.positional_vectors import following_edits, joined_when_read, marks_of
from embeddings.vectors.subwords import (
    FastTextKeyedVectors,
    composed_when_read,
    ngram_rows,
    note_seed,
    pack_seen,
    unpack_seen,
)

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
_LONGEST_HISTORY_IN_HEADER = 100_000  # records; the header has room for about three times that
_Result = TypeVar("_Result")
Metadata = dict[str, Any]


class Kind(NamedTuple):
    """All that one class of model differs in."""

    name: str
    architecture: Callable[[Settings, Any], Architecture]  # given the settings and `wv`
    has_tags: bool = False
    # Given the counts of a new vocabulary, the settings that follow from them.
    choose: Callable[[Settings, np.ndarray], dict[str, Any]] = lambda *_: {}


class NumberedCorpus(NamedTuple):
    """Documents that came without tags, and were numbered from `first` on."""

    first: int
    documents: int
    fingerprint: str | None


class _RecipeCache:
    """A recipe takes time in proportion to the vocabulary, so the last one serves while it is right.

    Users edit counts and keys in place, so those are compared with copies, at the speed of memory.
    """

    def __init__(self) -> None:
        self._last: tuple[dict[str, Any], Recipe] | None = None
        self._index: tuple[Any, list[Key], tuple[np.ndarray, np.ndarray]] | None = None

    def get(
        self, subwords: FastTextKeyedVectors | None, counts: np.ndarray, tree: Tree | None, **rest: Any
    ) -> Recipe:
        ngrams = None if subwords is None else self._ngrams(subwords)
        if self._last is not None:
            made_for, last = self._last
            is_alike = made_for == rest and last.tree is tree and last.ngrams is ngrams
            if is_alike and np.array_equal(last.counts, counts):
                return last
        self._last = rest, (recipe := Recipe(counts=counts.copy(), tree=tree, ngrams=ngrams, **rest))
        return recipe

    def _ngrams(self, wv: FastTextKeyedVectors) -> tuple[np.ndarray, np.ndarray]:
        """Where words were only added, only they are hashed."""
        keys, settings = wv.index_to_key, access.subword_settings(wv)
        made_for, known, index = self._index or (None, [], ngram_rows(wv, []))
        if made_for == settings and known == keys:
            return index
        if made_for == settings and known == keys[: len(known)]:
            starts, rows = ngram_rows(wv, keys[len(known) :])
            index = np.concatenate([index[0], starts[1:] + index[0][-1]]), np.concatenate([index[1], rows])
        else:
            index = ngram_rows(wv)
        self._index = settings, list(keys), index
        return index


class ModelState(Annotated):
    # These are absent where the model has no use for them.
    wv: KeyedVectors
    dv: KeyedVectors
    syn1neg: np.ndarray
    syn1: np.ndarray
    padding: np.ndarray
    input_rows: np.ndarray
    position_weights: np.ndarray

    def __init__(self, kind: Kind) -> None:
        self.kind, self.options = kind, Options()
        self.freeze: dict[str, Any] = {}
        self.numbered: list[NumberedCorpus] | None = None  # None where no record was kept
        self.vocabulary_report: dict[str, Any] = {}
        self.raw_vocab: dict[Key, int] = {}
        self.waiting = WaitingWords()
        self.lifecycle_events = []
        self.corpus_count = self.corpus_total_words = self.effective_min_count = 0
        self.min_alpha_yet_reached = 0.0
        self.forget_learning()
        # What belongs to this process.
        self.corpora = CorpusCache()
        self._recipes = _RecipeCache()
        # By table: it, and the room that it views.
        self.reserves: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.scanned: AnyCorpus | None = None  # between scan_vocab and prepare_vocab
        self.inference: Any = None  # Doc2Vec's, made on first use
        self.deferred: dict[str, Any] = {}  # what a constructor without a corpus was given for later calls
        self.opened: OpenedFile | None = None  # the file that it came from
        self.has_changed = False  # since then
        self.marks: list[np.ndarray] = []  # of joined vectors as they were made, to tell edits by
        self._claim: dict[str, object] = {}

    @property
    def pipeline(self) -> Pipeline | None:
        """The word vectors carry it, so that it goes wherever they do."""
        return self.wv.pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Pipeline | None) -> None:
        self.wv.pipeline = pipeline

    def forget_learning(self) -> None:
        self.history: list[dict[str, Any]] = []
        self.train_count = 0
        self.total_train_time = self.running_training_loss = 0.0
        self.tree: Tree | None = None
        self.pretrained_rows = np.zeros(0, np.int64)
        self.origin: str | None = None  # a digest of the tables from which an unfinished run set out
        self.refuse(None)

    # Changing it.

    def exclusively(self, work: Callable[[], _Result]) -> _Result:
        """Do work that builds or trains the model, or refuse if other such work is under way."""
        token = object()

        def claimed() -> _Result:
            if self._claim.setdefault("by", token) is not token:
                raise StateError(
                    "This model is already being built or trained. Wait, or use a model for each thread."
                )
            access.verify(self.wv)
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
            access.hold_still(each)
        vars(copies[0]).update(zip(vectors, copies[1:], strict=True))
        return copies[0]

    def followed(self) -> Self:
        """A snapshot whose own tables have followed what was done to `wv`: sorting it, or editing it."""
        state = self.snapshot()
        if (former_rows := access.take_former_rows(state.wv)) is not None:
            state.reorder_words(former_rows)
        if (
            hasattr(state, "input_rows")
            and access.unmade_rows(state.wv) is None
            and not access.refusal(state.wv)
        ):
            vectors, marks = access.checked_table(state.wv), next(iter(state.marks), None)
            if tables := following_edits(vectors, state.input_rows, state.syn1neg, marks):
                (state.input_rows, state.syn1neg), state.marks = tables, [marks_of(vectors)]
        return state

    def follow_vectors(self) -> None:
        """Become what `followed` gives. Only whoever builds or trains the model may call this."""
        if hasattr(self, "input_rows") or access.was_sorted(self.wv):
            self.commit(self.followed())

    def commit(self, draft: "ModelState") -> None:
        """Become `draft`, which is used up. `wv` and `dv` stay the objects that users hold."""
        vectors = self.vectors()
        drafted = [getattr(draft, name) for name in vectors]
        vars(draft).update(vectors, inference=None)
        _update_at_once([self, *vectors.values()], [draft, *drafted])

    def compose(self, moving: bool = False) -> None:
        """Where `wv.vectors` is derived from other tables, have it made anew when it is next read.

        While the tables are `moving`, that is at every reading.
        """
        if isinstance(self.wv, FastTextKeyedVectors):
            self.wv.vectors = composed_when_read(self.wv, moving)
        elif hasattr(self, "input_rows"):
            self.marks = []
            self.wv.vectors = joined_when_read(self.input_rows, self.syn1neg, moving, self.marks)

    def mark_vectors(self) -> None:
        """Joined vectors that were just opened count as unedited. Mapped ones are left unread."""
        if hasattr(self, "input_rows") and self.wv.vectors.flags.writeable:
            self.marks = [marks_of(self.wv.vectors)]

    def mark_random_words(self, architecture: Architecture) -> None:
        is_random = architecture.window == 0 and not len(self.pretrained_rows)
        access.mark_untrained(self.wv, access.RANDOM_WORDS if is_random else None)

    def sole_holders(self) -> list[Any]:
        """Drop what is kept between calls, and return the objects that then hold all of the arrays."""
        self.inference, self._recipes = None, _RecipeCache()
        if not self._claim:
            self.wv.vectors = self.wv.vectors  # no longer derived
        return [self, *self.vectors().values()]

    def refuse(self, reason: str | None) -> None:
        """Make the vectors raise DivergenceError with `reason` when they are queried or saved."""
        for vectors in self.vectors().values():
            access.refuse(vectors, reason)

    # Reading it.

    def require_usable(self) -> None:
        self.counts()
        if reason := access.refusal(self.wv):
            raise DivergenceError(reason)

    def counts(self) -> np.ndarray:
        if not len(self.wv):
            raise StateError("The model has no vocabulary. You must first build it with build_vocab().")
        counts = self.wv.expandos.get("count")
        if counts is None or len(counts) != len(self.wv):
            raise StateError("The words in wv have no counts. Add words with build_vocab(..., update=True).")
        return np.asarray(counts, np.int64)

    def subword_settings(self) -> dict[str, Any]:
        return access.subword_settings(self.wv) or {}

    @property
    def tag_count(self) -> int:
        return len(self.dv) if self.kind.has_tags else 0

    def architecture(self, settings: Settings) -> Architecture:
        return self.kind.architecture(settings, self.wv)

    def recipe(self, settings: Settings) -> Recipe:
        counts, architecture = self.counts(), self.architecture(settings)
        if settings.hs and self.tree is None:
            self.tree = build_tree(counts)
        return self._recipes.get(
            cast(FastTextKeyedVectors, self.wv) if architecture.buckets else None,
            counts,
            self.tree if settings.hs else None,
            architecture=architecture,
            shrink_windows=settings.shrink_windows,
            negative=settings.negative,
            ns_exponent=settings.ns_exponent,
            sample=settings.sample,
            tags=self.tag_count if self.kind.has_tags else None,
        )

    def owner(self, spec: TableSpec) -> Any:
        return self if spec.owner is None else getattr(self, spec.owner)

    def table(self, spec: TableSpec, shape: tuple[int, int]) -> np.ndarray:
        """As an array of numbers of this shape, whatever a user has put in its place."""
        if not hasattr(self.owner(spec), spec.attribute):
            raise SettingError(
                f"The model has no {spec.attribute}: hs or negative was changed after its vocabulary was "
                "built, or wv was replaced. Undo that, or call build_vocab(..., update=True); see also "
                "pretrained=."
            )
        table = np.asarray(getattr(self.owner(spec), spec.attribute))
        if table.shape != shape or table.dtype.kind not in "fiu":
            raise InputError(
                f"{spec.attribute} (the table of {spec.name}) is {table.dtype} of shape {table.shape}, but "
                f"the model needs numbers of shape {shape}. To add words, call build_vocab(..., update=True)."
            )
        return table

    def tables(self, architecture: Architecture) -> Tables:
        shapes = architecture.shapes(len(self.wv), self.tag_count)
        return {spec.name: self.table(spec, shapes[spec.name]) for spec in architecture.tables}

    def frozen_rows(self, architecture: Architecture) -> dict[str, bool | np.ndarray]:
        """By table, True or a flag for each row: what `freeze` names, and what gensim's lock arrays do."""
        for name in self.freeze.keys() - {spec.frozen_as for spec in architecture.tables}:
            raise SettingError(
                f"freeze= names the table of {name}, which this model does not have. Leave it out."
            )
        shapes = architecture.shapes(len(self.wv), self.tag_count)
        found = {
            spec.name: self._frozen(spec, shapes[spec.name][0])
            for spec in architecture.tables
            if spec is not CONTEXT_TABLE
        }
        if CONTEXT_TABLE in architecture.tables:  # a vector is held by holding both of its rows
            found[WORDS] = self._frozen(WORD_TABLE, len(self.wv))
            if found[OUTPUTS] is True and len(self.pretrained_rows) and not self.train_count:
                # The other words' outputs are zeros, and would have been most of their vectors.
                found[OUTPUTS] = np.isin(np.arange(len(self.wv)), self.pretrained_rows).view(np.uint8)
            both = found[WORDS], found[OUTPUTS]
            found[OUTPUTS] = any(rows is True for rows in both) or both[0] | both[1]
        return {name: rows for name, rows in found.items() if rows is not False}

    # Storing it: see docs/file-format.md.

    def to_tensors(
        self, settings: Mapping[str, Any], ignore: Iterable[str] | None = None
    ) -> tuple[Metadata, Tables]:
        """A program's attributes on the vectors are stored too, less `ignore`, unless that is None."""
        state = self.snapshot()
        metadata, tensors = state.own_tensors()
        metadata |= {"settings": settings, "events": events_as_data(state)}
        metadata["pipeline"], phrases = pack_pipeline(state.pipeline)
        for name, vectors in state.vectors().items():
            metadata[name], arrays = serialization.to_tensors(vectors, name, ignore)
            tensors |= arrays
        return metadata, tensors | phrases

    def from_tensors(self, metadata: Metadata, tensors: Tables) -> None:
        self.take_own_tensors(metadata, tensors)
        self.lifecycle_events = metadata.get("events", [])
        self.take_vectors(
            metadata, tensors, metadata["pipeline"] and Pipeline.from_data(metadata["pipeline"], tensors)
        )

    def own_tensors(self) -> tuple[Metadata, Tables]:
        """All but the vectors, the pipeline and the events, which a pickle holds as the objects they are."""
        metadata: Metadata = {
            "options": self.options.to_data(),
            "counters": {name: np.asarray(getattr(self, name)).item() for name in COUNTERS},
            "vocabulary_report": self.vocabulary_report,
            "history": list(self.history),
            "freeze": {name: None if isinstance(rows, list) else rows for name, rows in self.freeze.items()},
            "origin": self.origin,
            "numbered": self.numbered,
        }
        tensors = {"pretrained_rows": self.pretrained_rows}
        if len(self.history) > _LONGEST_HISTORY_IN_HEADER:
            tensors["history"] = np.frombuffer(json.dumps(metadata.pop("history")).encode(), np.uint8)
        for spec in MODELS_OWN:
            if getattr(self, spec.attribute, None) is not None:
                tensors[spec.attribute] = np.asarray(getattr(self, spec.attribute), np.float32)
        if self.waiting.size:
            tensors |= self.waiting.to_tensors()
        if self.tree is not None:
            tensors |= {f"tree.{name}": array for name, array in zip(Tree._fields, self.tree, strict=True)}
        for name, rows in self.freeze.items():
            if isinstance(rows, list):
                tensors |= pack_keys(f"freeze.{name}", rows)
        return metadata, tensors

    def take_own_tensors(self, metadata: Metadata, tensors: Tables) -> None:
        self.options = Options.from_data(metadata["options"])
        self.freeze = {
            name: unpack_keys(f"freeze.{name}", tensors) if rows is None else rows
            for name, rows in metadata["freeze"].items()
        }
        self.take_learning(metadata, tensors)

    def take_learning(self, metadata: Metadata, tensors: Tables) -> None:
        """With `take_vectors`, this is the part that resuming takes from a checkpoint."""
        vars(self).update({name: metadata["counters"][name] for name in COUNTERS})
        self.history = (
            json.loads(tensors["history"].tobytes()) if "history" in tensors else metadata["history"]
        )
        self.vocabulary_report, self.origin = metadata["vocabulary_report"], metadata.get("origin")
        self.pretrained_rows = tensors["pretrained_rows"]
        numbered = metadata.get("numbered")
        self.numbered = None if numbered is None else [NumberedCorpus(*each) for each in numbered]
        self.waiting = WaitingWords.from_tensors(tensors) if "waiting.counts" in tensors else WaitingWords()
        vars(self).update(
            {spec.attribute: tensors[spec.attribute] for spec in MODELS_OWN if spec.attribute in tensors}
        )
        self.tree = (
            Tree(*(tensors[f"tree.{name}"] for name in Tree._fields)) if "tree.nodes" in tensors else None
        )

    def take_vectors(self, metadata: Metadata, tensors: Tables, pipeline: Pipeline | None) -> None:
        for name in metadata.keys() & {"wv", "dv"}:
            setattr(self, name, serialization.from_tensors(name, metadata[name], tensors))
        note_seed(self.wv, metadata["settings"]["seed"], is_guess=True)
        self.pipeline = pipeline
        self.mark_vectors()
        if "untrained" not in metadata["wv"]:  # before version 3
            self.mark_random_words(self.architecture(Settings(**metadata["settings"])))

    def pack_tables(self, tables: Tables) -> Tables:
        """Tensors for a copy of the model's tables, without the n-grams never seen."""
        seen = pack_seen(cast(FastTextKeyedVectors, self.wv), tables[NGRAMS]) if NGRAMS in tables else {}
        return {name: table for name, table in tables.items() if not (seen and name == NGRAMS)} | seen

    def unpack_tables(self, tensors: Tables) -> Tables:
        seen = unpack_seen(cast(FastTextKeyedVectors, self.wv), tensors)
        tables = {name: table for name, table in tensors.items() if "." not in name}
        return tables | ({NGRAMS: seen.whole()} if seen else {})

    def vectors(self) -> dict[str, KeyedVectors]:
        return {name: getattr(self, name) for name in ("wv", "dv") if getattr(self, name, None) is not None}

    def reorder_words(self, former_rows: np.ndarray) -> None:
        """Keys that were added to `wv` alone have no rows here yet, and get zeros."""
        for spec in (OUTPUT_TABLE, CONTEXT_TABLE):
            if (table := getattr(self, spec.attribute, None)) is not None:
                setattr(self, spec.attribute, _rows_at(table, former_rows))
        self.marks = [_rows_at(marks, former_rows) for marks in self.marks]
        self.pretrained_rows = np.flatnonzero(np.isin(former_rows, self.pretrained_rows))
        if self.tree is not None:
            tree = graft(self.tree, self.counts()[np.argsort(former_rows)])
            self.tree = reordered(tree, former_rows)

    def _frozen(self, spec: TableSpec, count: int) -> bool | np.ndarray:
        owner, named = self.owner(spec), self.freeze.get(spec.frozen_as or "", [])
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
            rows = [owner.key_to_index.get(access.stored_key(owner, key)) for key in named]
            flags[[row for row in rows if row is not None]] = 1
            if unknown := [key for key, row in zip(named, rows, strict=True) if row is None]:
                warn(
                    f"{len(unknown):,} of the keys in {advice('freeze', '--freeze-words')}, such as "
                    f"{unknown[0]!r}, are not in the model. Spell them as its vocabulary does."
                )
        return flags if flags.any() else False


def state_of(model: Any) -> ModelState:
    """The door to a model for the rest of this package."""
    return vars(model)["_state"]


def _rows_at(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.pad(table, ((0, len(rows) - len(table)), (0, 0)))[rows]


def _update_at_once(targets: list[Any], sources: list[Any]) -> None:
    """Give each target its source's attributes. The former values outlive that: freeing one may run code."""
    _former = [vars(target).copy() for target in targets]
    access.at_once(
        (vars(target).update, vars(source)) for target, source in zip(targets, sources, strict=True)
    )
