"""KeyedVectors: a thin face over scoring, evaluation and the file formats."""

import logging
from collections.abc import Iterable
from typing import Any, BinaryIO, Self, cast

import numpy as np

from embeddings._checks import one_of, real_number, whole_number
from embeddings._messages import warn
from embeddings._public import public
from embeddings._types import Key, PathLike
from embeddings.errors import InputError, SettingError, StateError
from embeddings.io.memory_maps import releasing_maps
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.output import open_output
from embeddings.io.streams import Source, source_name
from embeddings.io.vector_files.detection import refuse_other_formats
from embeddings.io.vector_files.key_escaping import ONE_FIELD, with_integer_keys, writable_keys
from embeddings.io.vector_files.lookahead import open_vectors
from embeddings.io.vector_files.vector_table import KeyCodec, VectorTable, first_bad_row
from embeddings.io.vector_files.word2vec_format import read_counts, read_word2vec, write_word2vec
from embeddings.io.vector_files.writers import choose_format, write_format
from embeddings.text.pipeline import Pipeline, pack_pipeline
from embeddings.vectors.access import (
    RANDOM_WORDS,
    arrays_by_key,
    attributes_at,
    first_rows,
    from_table,
    mark_untrained,
    on_snapshot,
    readable_table,
    refuse_own_origin,
    require_trained,
    small_tables,
    stored_arrays,
    stored_key,
    untrained,
    vectors_of,
    verify,
)
from embeddings.vectors.evaluation.benchmark_files import read_analogies, read_word_pairs
from embeddings.vectors.evaluation.correlation import Correlation
from embeddings.vectors.evaluation.lookup import WordRows
from embeddings.vectors.exporting import export_model2vec, pipeline_beside, write_pipeline_beside
from embeddings.vectors.frequencies import SOURCE_COUNT, likely_counts
from embeddings.vectors.key_filters import listed
from embeddings.vectors.queries import VectorQueries
from embeddings.vectors.serialization import from_tensors, to_tensors

logger = logging.getLogger(__name__)

MODEL_KINDS = ("Word2Vec", "Doc2Vec", "FastText", "PositionalCBOW")
_ANALOGY_RULES = {"most_similar": False, "3CosAdd": False, "most_similar_cosmul": True, "3CosMul": True}


@public()
class KeyedVectors(VectorQueries):
    """Keys (strings or integers) and their vectors. Results follow any edit to `vectors`."""

    def embed(self, texts: Any, weighting: str | None = None, *, subwords: bool = True) -> np.ndarray:
        """A float32 row for each string, token list or document of a Corpus; zeros where no word is known.

        Strings go through `pipeline`. Where that is None, the longest key at each place is taken, as typed
        or else in another case. Token lists are taken as they are. `weighting` is "mean", or "sif" (the
        default), which plays down frequent words, takes away what all texts share, and gives rows of length
        1. With `subwords=False`, vectors that have n-grams pass over unseen words, as other vectors do.
        """
        from embeddings.vectors.averaging import Averager, stacked  # training never loads it

        return stacked(Averager(self, weighting, subwords).batches(texts), self.vector_size)

    @on_snapshot
    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> "KeyedVectors":
        """New KeyedVectors for those of `keys` that have a vector, or can be given one from their n-grams."""
        verify(self)
        asked = dict.fromkeys(self._key_to_set(key) for key in listed(keys, "keys"))
        kept = [key for key in asked if key in (self if allow_inference else self.key_to_index)]
        subset, rows = (
            from_table(VectorTable(kept, vectors_of(self, kept))),
            [self.get_index(key, -1) for key in kept],
        )
        subset.pipeline = self.pipeline
        mark_untrained(subset, untrained(self))
        attributes = {SOURCE_COUNT: likely_counts(self, len(self.key_to_index))}
        subset.expandos |= attributes_at(attributes | (self.expandos if copy_vecattrs else {}), rows)
        return subset

    def align(self, reference: "KeyedVectors", anchors: Any = None) -> Self:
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
        table = first_rows(self)
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        benchmark = read_analogies(analogies, encoding)
        sections = benchmark.evaluate(
            lookup, table, count_unknown=dummy4unknown, multiply=multiply, device=device
        )
        total = sections[-1]
        if not total.known:
            warn(benchmark.describe_mismatch(lookup))
        accuracy = total.accuracy if total.known else 0.0
        logger.info(
            "%s: accuracy %.4f; %d of %d questions known.", benchmark.name, accuracy, total.known, total.total
        )
        return accuracy, [
            {"section": s.name, "correct": s.correct, "incorrect": s.incorrect} for s in sections
        ]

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
        table = first_rows(self)
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        benchmark = read_word_pairs(pairs, delimiter, None if encoding == "utf8" else encoding)
        result = benchmark.evaluate(lookup, table, count_unknown=dummy4unknown, device=device)
        if not (result.known or dummy4unknown):
            raise InputError(f"No valid similarity judgements. {benchmark.describe_mismatch(lookup)}")
        logger.info(
            "%s: Spearman %.4f; %d of %d pairs known.",
            benchmark.name,
            result.spearman[0],
            result.known,
            result.total,
        )
        return result.pearson, result.spearman, 100 * (result.total - result.known) / result.total

    @releasing_maps(lambda wv: [wv, *small_tables(wv).values()])
    def save(
        self,
        fname_or_handle: PathLike | BinaryIO,
        separately: Any = None,
        sep_limit: int | None = None,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
        *,
        dtype: Any = None,
        limit: int | None = None,
    ) -> None:
        """Write one file, of the `limit` most frequent keys, rounded to "float16" or "int8" if `dtype` says.

        Without `dtype` the tables are written as they are held, and "float32" widens small ones.
        `separately`, `sep_limit` and `pickle_protocol` have no effect.
        """
        ignore = [ignore] if isinstance(ignore, str) else list(ignore or ())
        if unsaved := set(ignore) & {*stored_arrays(self), "expandos", "index_to_key", "key_to_index"}:
            raise SettingError(
                f"The file would not load without {sorted(unsaved)}. Leave them out of ignore."
            )
        require_trained(self)
        refuse_own_origin(self, fname_or_handle)
        metadata, tensors = to_tensors(self._shrunk(dtype, limit), "wv", ignore)
        pipeline, phrases = pack_pipeline(None if "pipeline" in ignore else self.pipeline)
        save_kind(fname_or_handle, "KeyedVectors", {"wv": metadata, "pipeline": pipeline}, tensors | phrases)

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> "KeyedVectors":
        """Open saved vectors, or a saved model's word vectors. `mmap="r"` shares them between processes."""
        kind, metadata, tensors = open_kind(fname, ("KeyedVectors", *MODEL_KINDS), mmap, verify)
        wv = from_tensors("wv", metadata["wv"], tensors)
        if pipeline := metadata.get("pipeline"):
            wv.pipeline = Pipeline.from_data(pipeline, tensors)
        if kind == "Doc2Vec" and "untrained" not in metadata["wv"]:  # files before version 3 have no mark
            settings = metadata["settings"]
            if settings["sg"] and not (settings["dbow_words"] or len(tensors["pretrained_rows"])):
                mark_untrained(wv, RANDOM_WORDS)
        return wv

    @classmethod
    def load_word2vec_format(
        cls,
        fname: Source,
        fvocab: Source | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: Any = np.float32,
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
        keys, vectors, _ = with_integer_keys(table, file.name) if integer_keys else table
        if counts is not None and (missing := [key for key in keys if str(key) not in counts]):
            warn(f"{fvocab} has no count for {len(missing):,} key(s), such as {missing[0]!r}; they get 0.")
        found = None if counts is None else np.array([counts.get(str(key), 0) for key in keys])
        wv = from_table(VectorTable(keys, vectors, found))
        wv.pipeline = pipeline_beside(fname)
        return wv

    def intersect_word2vec_format(
        self,
        fname: Source,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Take a file's vectors for the keys that are already here. Training then moves them by `lockf`."""
        lockf = real_number("lockf", lockf, 0)
        other = KeyedVectors.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        if other.vector_size != readable_table(self).shape[1]:
            raise InputError(f"{fname} has vectors of size {other.vector_size}, not {self.vector_size}.")
        shared = {stored_key(self, key): key for key in other.index_to_key if self.has_index_for(key)}
        shared |= {key: key for key in shared if key in other.key_to_index}  # the very spelling comes first
        self.add_vectors(list(shared), vectors_of(other, shared.values()), replace=True)
        if shared:
            mark_untrained(self, None)
        for name in arrays_by_key(self):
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
        refuse_own_origin(self, fname)
        table = self._exported_table()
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
        write_pipeline_beside(fname, self.pipeline)

    @on_snapshot
    def export(
        self, path: PathLike, format: str | None = None, escape: bool = False, *, limit: int | None = None
    ) -> None:
        """Write "word2vec", "word2vec-binary", "glove", "parquet", or a "projector" or "model2vec" folder.

        Without `format`, the suffix decides. `escape` is as in save_word2vec_format, and `limit` as in save.
        """
        refuse_own_origin(self, path)
        format, wv = choose_format(path, format), self._shrunk(None, limit)
        table = wv._exported_table()
        if format == "model2vec":
            export_model2vec(wv, path, escape)
        else:
            write_format(path, format, table, escape)
            write_pipeline_beside(path, self.pipeline)

    def _shrunk(self, dtype: Any, limit: int | None) -> "KeyedVectors":
        if dtype is None and limit is None:
            return self
        from embeddings.vectors.quantize import most_frequent, rounded  # training never loads it

        cut = self if limit is None else most_frequent(self, limit)
        return cut if dtype is None else rounded(cut, dtype)

    def _exported_table(self) -> VectorTable:
        require_trained(self)
        verify(self)
        # The writers only pick rows, so small vectors are widened a block at a time.
        table, counts = cast(np.ndarray, readable_table(self)), self.expandos.get("count")
        if (row := first_bad_row(table)) is not None:
            raise StateError(
                f"The vector of {self.index_to_key[row]!r} holds NaN or infinity. Mend it first."
            )
        if not table.shape[1]:
            raise StateError("Vectors of size 0 cannot be exported.")
        return VectorTable(
            self.index_to_key[: len(table)], table, None if counts is None else counts[: len(table)]
        )
