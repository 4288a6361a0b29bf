"""KeyedVectors and FastTextKeyedVectors: embedding, evaluating, saving and loading."""

import codecs
import copy
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from embeddings._checks import one_of, real_number, whole_number
from embeddings._messages import warn
from embeddings._migrations import upgrade_vectors
from embeddings._public import public
from embeddings._types import Key, PathLike, PathOrFile, TextsLike
from embeddings.errors import FormatError, InputError, SettingError, StateError
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.output import open_output
from embeddings.io.stored_objects import releasing_maps
from embeddings.io.streams import source_name
from embeddings.io.vector_files.detection import refuse_other_formats
from embeddings.io.vector_files.vector_input import KeyCodec, VectorTable, open_vectors, with_integer_keys
from embeddings.io.vector_files.word2vec_format import read_counts, read_word2vec
from embeddings.io.vector_files.writers import (
    ONE_FIELD,
    choose_format,
    writable_keys,
    write_format,
    write_word2vec,
)
from embeddings.scoring.neighbours.cosines import unit
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.vectors.aligning import Anchors
from embeddings.vectors.evaluation.benchmark_files import read_analogies, read_word_pairs
from embeddings.vectors.evaluation.benchmarks import Correlation, WordRows
from embeddings.vectors.key_filters import listed
from embeddings.vectors.packing import (
    exported_table,
    pack_vectors,
    shrunk,
    take_pipeline_beside,
    unpack_into,
    write_pipeline_beside,
)
from embeddings.vectors.queries import VectorQueries
from embeddings.vectors.spelling import KeyLike
from embeddings.vectors.storage import RANDOM_WORDS, attributes_at, edited_aside, on_snapshot, storage_of
from embeddings.vectors.subword_storage import LONGEST_NGRAM, SubwordRows, SubwordStorage, generator_of

logger = logging.getLogger(__name__)

_ANALOGY_RULES = {"most_similar": False, "3CosAdd": False, "most_similar_cosmul": True, "3CosMul": True}


@public()
class KeyedVectors(VectorQueries):
    """Keys (strings or integers) and their vectors. Results follow any edit to `vectors`."""

    def embed(self, texts: TextsLike, weighting: str | None = None, *, subwords: bool = True) -> np.ndarray:
        """A float32 row for each string, token list or document of a Corpus; zeros where no word is known.

        Strings go through `pipeline`. Where that is None, the longest key at each place is taken, as typed
        or else in another case. Token lists are taken as they are. `weighting` is "mean"; or "sif", which
        plays down frequent words, takes away what all texts share, and gives rows of length 1; or "sum",
        in which a word weighs by its vector's length, also at length 1. That is the default for a
        TextEncoder's vectors, and "sif" for others. With "sum", or with n-grams, an unseen word counts by its
        spelling, unless `subwords=False`.
        """
        from embeddings.vectors.averaging import Averager, stacked  # training never loads it

        return stacked(Averager(self, weighting, subwords).batches(texts), self.vector_size)

    @on_snapshot
    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> "KeyedVectors":
        """New KeyedVectors for those of `keys` that have a vector, or can be given one from their n-grams."""
        from embeddings.vectors.averaging import SOURCE_COUNT, likely_counts

        storage_of(self).verify()
        asked = dict.fromkeys(self._key_to_set(key) for key in listed(keys, "keys"))
        kept = [key for key in asked if key in (self if allow_inference else self.key_to_index)]
        subset, rows = from_table(VectorTable(kept, self[kept])), [self.get_index(key, -1) for key in kept]
        subset.pipeline, subset._untrained, subset._weighting = (
            self.pipeline,
            self._untrained,
            self._weighting,
        )
        attributes = {SOURCE_COUNT: likely_counts(self, len(self.key_to_index))}
        subset.expandos |= attributes_at(attributes | (self.expandos if copy_vecattrs else {}), rows)
        return subset

    @on_snapshot
    def with_subwords(self, mix: float | None = None) -> "FastTextKeyedVectors":
        """A copy that has vectors for unseen and misspelt words too, from n-grams fitted to the known ones.

        Known words turn towards what their spelling predicts, as far as that holds for held-out words. A
        `mix` from 0 (not at all) to about 1 decides instead. Vectors that have n-grams keep them, unless
        `mix` is given.
        """
        from embeddings.vectors.averaging import likely_counts
        from embeddings.vectors.subword_fitting import MAX_N, MIN_N, fit_subwords

        mix, table = None if mix is None else real_number("mix", mix, 0, 100), exported_table(self)
        if not table.keys:
            raise StateError("There are no word vectors to fit subwords to. Train the model first.")
        if mix is None and isinstance(self, FastTextKeyedVectors) and SubwordStorage(self).has_ngrams:
            SubwordStorage(wv := copy.deepcopy(self)).allow_for_typos()
            return wv
        fitted = fit_subwords(table.keys, table.vectors, likely_counts(self, len(table.keys)), mix)
        wv = empty_subword_vectors(self.vector_size, MIN_N, MAX_N, len(fitted.vectors_ngrams), typos=True)
        storage_of(wv).set_keys(table.keys)
        storage_of(wv).set_weighting(storage_of(self).weighting)
        vars(wv).update(fitted._asdict(), pipeline=self.pipeline)
        wv.expandos = {name: np.array(values[: len(wv)]) for name, values in self.expandos.items()}
        return wv

    def align(self, reference: "KeyedVectors", anchors: Anchors = None) -> Self:
        """A copy, rotated to lie closest to `reference` at their common keys, or at `anchors`.

        `anchors` is keys, or a dictionary from keys here to keys there: a mapping, pairs, or the path of a
        file with a pair on each line. Unknown keys are passed over. Lengths and cosines stay as they are.
        """
        from embeddings.vectors.aligning import aligned

        return aligned(self, reference, anchors)

    @on_snapshot
    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
        *,
        device: str = "auto",
        encoding: str | None = None,
    ) -> tuple[float, list[dict[str, Any]]]:
        """The accuracy, and for each section and the total a dict of "section", "correct" and "incorrect"."""
        multiply = _ANALOGY_RULES[one_of("similarity_function", similarity_function, _ANALOGY_RULES)]
        table = storage_of(self).first_rows()
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        benchmark = read_analogies(analogies, encoding)
        sections = benchmark.evaluate(
            lookup, table, count_unknown=dummy4unknown, multiply=multiply, device=device
        )
        total = sections[-1]
        if not total.known:
            warn(benchmark.describe_mismatch(lookup))
        accuracy = total.accuracy if total.known else 0.0
        coverage = f"{total.known} of {total.total} questions known"
        logger.info("%s: accuracy %.4f; %s.", benchmark.name, accuracy, coverage)
        results = [{"section": s.name, "correct": s.correct, "incorrect": s.incorrect} for s in sections]
        return accuracy, results

    @on_snapshot
    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        *,
        device: str = "auto",
    ) -> tuple[Correlation, Correlation, float]:
        """Pearson's and Spearman's (statistic, pvalue), and the percentage of pairs with an unknown word."""
        table = storage_of(self).first_rows()
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        benchmark = read_word_pairs(pairs, delimiter, None if encoding == "utf8" else encoding)
        result = benchmark.evaluate(lookup, table, count_unknown=dummy4unknown, device=device)
        if not (result.known or dummy4unknown):
            raise InputError(f"No valid similarity judgements. {benchmark.describe_mismatch(lookup)}")
        coverage = f"{result.known} of {result.total} pairs known"
        logger.info("%s: Spearman %.4f; %s.", benchmark.name, result.spearman[0], coverage)
        return result.pearson, result.spearman, 100 * (result.total - result.known) / result.total

    @releasing_maps(lambda wv: storage_of(wv).holders())
    def save(
        self,
        fname_or_handle: PathLike | BinaryIO,
        separately: object = None,
        sep_limit: int | None = None,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
        *,
        dtype: DTypeLike | None = None,
        limit: int | None = None,
    ) -> None:
        """Write one file, of the `limit` most frequent keys, rounded to "float16" or "int8" if `dtype` says.

        Without `dtype` the tables are written as they are held, and "float32" widens small ones.
        `separately`, `sep_limit` and `pickle_protocol` have no effect.
        """
        ignore, storage = [ignore] if isinstance(ignore, str) else list(ignore or ()), storage_of(self)
        if unsaved := set(ignore) & {*storage.ARRAYS, "expandos", "index_to_key", "key_to_index"}:
            raise SettingError(f"The file would not load without {sorted(unsaved)}. Take them out of ignore.")
        storage.require_trained()
        storage.refuse_own_origin(fname_or_handle)
        wv = self if dtype is None and limit is None else shrunk(self, limit, dtype)
        metadata, tensors = pack_vectors(wv, "wv", ignore)
        pipeline, phrases = pack_pipeline(None if "pipeline" in ignore else self.pipeline)
        save_kind(fname_or_handle, "KeyedVectors", {"wv": metadata, "pipeline": pipeline}, tensors | phrases)

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> "KeyedVectors":
        """Open saved vectors, or a saved model's word vectors. `mmap="r"` shares them between processes."""
        kind, metadata, tensors = open_kind(fname, None, mmap, verify)
        if "wv" not in metadata:
            raise FormatError(f"{source_name(fname)} holds a {kind}, which has no word vectors.")
        wv = unpack_vectors("wv", metadata, tensors)
        if pipeline := metadata.get("pipeline"):
            wv.pipeline = Pipeline.from_data(pipeline, tensors)
        return wv

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathOrFile,
        fvocab: PathOrFile | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
        *,
        integer_keys: bool = False,
    ) -> "KeyedVectors":
        """Read word2vec's text or binary format, GloVe's, or fastText's .vec.

        The format is detected, so `binary` has no effect, and `no_header` is needed only where the first
        row looks like a header. Counts come from `fvocab`; without it they merely keep the file's order.
        With `integer_keys`, a key that spells an integer becomes one.
        """
        codec = KeyCodec(encoding, unicode_errors)
        counts = None if fvocab is None else read_counts(fvocab, codec)
        with open_vectors(fname) as file:
            refuse_other_formats(file)
            table = read_word2vec(file, codec, limit, datatype, no_header)
        wv = from_file(table, file.name, integer_keys)
        if counts is not None:
            if missing := [key for key in wv.index_to_key if str(key) not in counts]:
                warn(
                    f"{fvocab} has no count for {len(missing):,} key(s), such as {missing[0]!r}; they get 0."
                )
            wv.expandos["count"] = np.array([counts.get(str(key), 0) for key in wv.index_to_key], np.int64)
        return wv

    def intersect_word2vec_format(
        self,
        fname: PathOrFile,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Take a file's vectors for the keys that are already here. Training then moves them by `lockf`."""
        lockf, storage = real_number("lockf", lockf, 0), storage_of(self)
        other = KeyedVectors.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        if other.vector_size != storage.table().shape[1]:
            raise InputError(f"{fname} has vectors of size {other.vector_size}, not {self.vector_size}.")
        shared = {storage.stored_key(key): key for key in other.index_to_key if self.has_index_for(key)}
        shared |= {key: key for key in shared if key in other.key_to_index}  # the very spelling comes first
        self.add_vectors(list(shared), other[list(shared.values())], replace=True)
        if shared:
            storage.mark_untrained(None)
        for name in storage.ARRAYS_BY_KEY:
            if name.endswith("lockf"):
                locks = np.array(np.broadcast_to(getattr(self, name), len(self)), np.float32)
                locks[[self.key_to_index[key] for key in shared]] = lockf
                setattr(self, name, locks)
        logger.info("Took %d of %d vectors from %s.", len(shared), len(self), source_name(fname))

    @on_snapshot
    def save_word2vec_format(
        self,
        fname: PathLike | BinaryIO,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
        *,
        escape: bool = False,
    ) -> None:
        """Write word2vec's format, by falling `sort_attr`, compressed if the name ends in .gz, .bz2 or .xz.

        A key with whitespace is refused, or with `escape` written as in a URL: new%20york.
        """
        storage_of(self).refuse_own_origin(fname)
        table = exported_table(self)
        keys = writable_keys(table.keys, ONE_FIELD, "word2vec", escape, prefix)
        ranks = self.expandos.get(sort_attr, np.zeros(len(keys)))[: len(keys)]
        if sort_attr not in self.expandos and (fvocab is not None or sort_attr != "count"):
            raise SettingError(f"The keys have no {sort_attr!r} to sort by, or to list in fvocab.")
        order = np.argsort(-ranks.astype(np.float64), kind="stable")
        total = len(keys) if total_vec is None else whole_number("total_vec", total_vec, len(keys))
        with open_output(fname, append) as out:
            write_word2vec(out, keys, table.vectors, order, binary, total if write_header else None)
            if fvocab is not None:
                with open_output(fvocab, append) as listing:
                    listing.writelines(f"{keys[row]} {ranks[row]}\n".encode() for row in order)
        write_pipeline_beside(fname, self)

    @on_snapshot
    def export(
        self, path: PathLike, format: str | None = None, escape: bool = False, *, limit: int | None = None
    ) -> None:
        """Write "word2vec", "word2vec-binary", "glove", "parquet", or a "projector" or "model2vec" folder.

        Without `format`, the suffix decides. `escape` is as in save_word2vec_format, and `limit` as in save.
        """
        storage_of(self).refuse_own_origin(path)
        format, wv = choose_format(path, format), self if limit is None else shrunk(self, limit)
        table = exported_table(wv)
        if format == "model2vec":
            from embeddings.vectors.model2vec_folder import export_model2vec

            export_model2vec(wv, path, escape)
        else:
            write_format(path, format, table, escape)
            write_pipeline_beside(path, self)


@public()
class FastTextKeyedVectors(KeyedVectors, SubwordRows):
    """A word's vector is the mean of its row in `vectors_vocab` and its n-grams' rows in `vectors_ngrams`.

    `vectors` holds that mean for the vocabulary. An unseen word gets the mean of its n-grams alone, which
    after `with_subwords` leans towards any known word that it may be a typing error for.
    """

    compatible_hash = True  # gensim's mark that n-grams are hashed as fastText hashes them

    def __init__(
        self,
        vector_size: int,
        min_n: int,
        max_n: int,
        bucket: int,
        count: int = 0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(vector_size, count, dtype)
        self.min_n = whole_number("min_n", min_n, 0, 2**31 - 1)
        self.max_n = whole_number("max_n", max_n, 0, LONGEST_NGRAM)
        self.bucket = whole_number("bucket", bucket, 0, 2**31 - 1)
        self.vectors_vocab = np.zeros_like(self.vectors)
        self.vectors_ngrams = np.zeros((0, self.vector_size), dtype)  # until resize_vectors
        self.vectors_vocab_lockf: np.ndarray = np.ones(1, np.float32)
        self.vectors_ngrams_lockf: np.ndarray = np.ones(1, np.float32)

    def __contains__(self, key: object) -> bool:
        """Whether `key` has a vector, as any string does. `key in wv.key_to_index` tests the vocabulary."""
        return self.has_index_for(key) or SubwordStorage(self).can_compose(key)

    @property
    def buckets_word(self) -> list[np.ndarray]:
        """For each word of the vocabulary, the rows of its n-grams. Computed on every access."""
        starts, rows = SubwordStorage(self).ngram_rows()
        return np.split(rows.view(np.uint32), starts[1:-1]) if len(self) else []

    def get_vector(self, key: KeyLike, norm: bool = False) -> np.ndarray:
        is_known, storage = self.get_index(key, -1) >= 0, SubwordStorage(self)
        if is_known and storage.is_made:
            return super().get_vector(key, norm)
        vector = storage.vectors_of([key])[0]
        vector.flags.writeable = not is_known
        return unit(vector) if norm else vector

    def get_sentence_vector(self, sentence: Sequence[str]) -> np.ndarray:
        """The mean of the words' unit vectors."""
        return self.get_mean_vector(sentence)

    def adjust_vectors(self) -> None:
        """Compose `vectors` again, after a change to `vectors_vocab` or `vectors_ngrams`."""
        self.vectors = SubwordStorage(self).composed(self.index_to_key, self.vectors_vocab)

    def resize_vectors(self, seed: int = 0) -> None:
        with edited_aside(self) as aside:
            if not len(self.vectors_ngrams):
                aside._generator = generator_of(seed + 1)
            aside.vectors_vocab = self._with_random_rows(self.vectors_vocab, len(self), seed)
            aside.vectors_ngrams = self._with_random_rows(self.vectors_ngrams, self.bucket, seed + 1)
            aside.allocate_vecattrs()
            aside.adjust_vectors()


def from_table(table: VectorTable) -> KeyedVectors:
    """Wrap a table without copying it. With no counts, falling ones stand in for its order, as in gensim."""
    wv = KeyedVectors(table.vectors.shape[1], dtype=table.vectors.dtype)
    counts = np.arange(len(table.keys), 0, -1) if table.counts is None else table.counts
    storage_of(wv).set_keys(table.keys, counts)
    wv.vectors = table.vectors
    return wv


def from_file(table: VectorTable, path: str, integer_keys: bool) -> KeyedVectors:
    """Of what was read from another program's file."""
    wv = from_table(with_integer_keys(table, path) if integer_keys else table)
    take_pipeline_beside(path, wv)
    return wv


def empty_subword_vectors(
    size: int, min_n: int, max_n: int, bucket: int, encoding: str = "utf-8", typos: bool = False
) -> FastTextKeyedVectors:
    """With the settings that a file gives."""
    try:
        wv = FastTextKeyedVectors(size, min_n, max_n, bucket)
    except SettingError as error:
        raise FormatError(f"The file's n-grams cannot be used, or it is damaged: {error}") from None
    wv._encoding = codecs.lookup(encoding).name
    if typos:
        SubwordStorage(wv).allow_for_typos()
    return wv


def unpack_vectors(name: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> KeyedVectors:
    """A file's "wv" or "dv", without the pipeline. `metadata` is all of the file's."""
    own = upgrade_vectors(name, metadata, tensors, RANDOM_WORDS)
    size, subwords = own["vector_size"], own["subwords"]
    wv = empty_subword_vectors(size, **subwords) if subwords else KeyedVectors(size)
    if (seed := metadata.get("settings", {}).get("seed")) is not None:
        storage_of(wv).note_seed(seed)
    unpack_into(wv, name, own, tensors)
    return wv
