"""KeyedVectors: a thin face over scoring, evaluation and the file formats."""

import functools
import logging
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, ClassVar

import numpy as np

from embeddings._checks import one_of, real_number, whole_number
from embeddings.errors import EmbeddingsWarning, InputError, SettingError, StateError
from embeddings.evaluation.correlation import Correlation
from embeddings.evaluation.lookup import WordRows
from embeddings.evaluation.reading import read_analogies, read_word_pairs
from embeddings.formats.detection import refuse_other_formats
from embeddings.formats.export import choose_format, write_format
from embeddings.formats.files import open_output, open_vectors, read_saved
from embeddings.formats.keys import ONE_FIELD, writable_keys
from embeddings.formats.table import KeyCodec, VectorTable, first_bad_row
from embeddings.formats.word2vec import read_counts, read_word2vec, write_word2vec
from embeddings.scoring.neighbours import Neighbours, nearest, pair_similarities
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key, pack_keys, unpack_keys
from embeddings.storage.streams import Source
from embeddings.storage.tensorfile import write_tensors
from embeddings.vectors.packing import pack_array, unpack_array
from embeddings.vectors.queries import VectorQueries, listed
from embeddings.vectors.search import ResidentVectors, as_rows, keys_among, without_self

logger = logging.getLogger(__name__)

MODEL_KINDS = ("Word2Vec", "Doc2Vec", "FastText")
_ANALOGY_RULES = {"most_similar": False, "3CosAdd": False, "most_similar_cosmul": True, "3CosMul": True}


class KeyedVectors(VectorQueries):
    """Keys (strings or integers) and their vectors. Results follow any edit to `vectors`."""

    # What a file holds beside the keys and their attributes.
    _ARRAYS: ClassVar[tuple[str, ...]] = ("vectors", "vectors_lockf")

    def search(
        self, queries: Any, topn: int = 10, device: str = "auto", restrict_vocab: int | None = None
    ) -> Neighbours:
        """The exact nearest rows and their cosines, as two arrays with a row for each query, best first.

        `queries` is a list of keys, each of which is left out of its own result, or a matrix.
        """
        table, keys = self._first_rows(restrict_vocab or None), keys_among(queries)
        if keys is None:
            return nearest(table, as_rows(queries), topn, device=device)
        rows = np.array([self.get_index(key, -1) for key in keys], np.int64)
        find = functools.partial(nearest, table, device=device)
        return without_self(find, self._vectors_of(keys), rows, topn, len(table))

    def pair_similarities(
        self, left: Iterable[Key], right: Iterable[Key], device: str = "auto"
    ) -> np.ndarray:
        """The cosine of left[i] and right[i], for each i."""
        sides = listed(left, "left"), listed(right, "right")
        places = {key: place for place, key in enumerate(dict.fromkeys(sides[0] + sides[1]))}
        rows = ([places[key] for key in side] for side in sides)
        return pair_similarities(self._vectors_of(places), *rows, device=device)

    def to_device(self, device: str = "auto") -> ResidentVectors:
        """A snapshot that stays on the device, for many calls of `search`."""
        return ResidentVectors(self, device)

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> "KeyedVectors":
        """New KeyedVectors for those of `keys` that have a vector, or can be given one from their n-grams."""
        known = self if allow_inference else self.key_to_index
        kept = [key for key in dict.fromkeys(listed(keys, "keys")) if key in known]
        subset = KeyedVectors._from_table(VectorTable(kept, self._vectors_of(kept)))
        if copy_vecattrs:
            rows = [self.get_index(key, -1) for key in kept]
            for name, values in self.expandos.items():
                subset.expandos[name] = np.append(values, np.zeros(1, values.dtype))[rows]
        return subset

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
        *,
        device: str = "auto",
    ) -> tuple[float, list[dict[str, Any]]]:
        """The accuracy, and for each section and the total a dict of "section", "correct" and "incorrect"."""
        multiply = _ANALOGY_RULES[one_of("similarity_function", similarity_function, _ANALOGY_RULES)]
        table = self._table()
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        sections = read_analogies(analogies).evaluate(
            lookup, table, count_unknown=dummy4unknown, multiply=multiply, device=device
        )
        total = sections[-1]
        accuracy = total.accuracy if total.known else 0.0
        logger.info(
            "%s: accuracy %.4f; %d of %d questions known.", analogies, accuracy, total.known, total.total
        )
        return accuracy, [
            {"section": s.name, "correct": s.correct, "incorrect": s.incorrect} for s in sections
        ]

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
        table = self._table()
        lookup = WordRows(self.index_to_key[: len(table)], restrict_vocab, case_insensitive)
        benchmark = read_word_pairs(pairs, delimiter, None if encoding == "utf8" else encoding)
        result = benchmark.evaluate(lookup, table, count_unknown=dummy4unknown, device=device)
        if not (result.known or dummy4unknown):
            raise InputError(
                f"No valid similarity judgements: all {result.total:,} pairs of {pairs} have an unknown word."
            )
        logger.info(
            "%s: Spearman %.4f; %d of %d pairs known.", pairs, result.spearman[0], result.known, result.total
        )
        return result.pearson, result.spearman, 100 * (result.total - result.known) / result.total

    def save(
        self,
        fname_or_handle: PathLike | BinaryIO,
        separately: Any = None,
        sep_limit: int | None = None,
        ignore: Iterable[str] = (),
        pickle_protocol: int | None = None,
    ) -> None:
        """Write one file. `separately`, `sep_limit` and `pickle_protocol` have no effect."""
        if unsaved := set(ignore or ()) & {*self._ARRAYS, "expandos", "index_to_key", "key_to_index"}:
            raise SettingError(
                f"The file would not load without {sorted(unsaved)}. Leave them out of ignore."
            )
        metadata, tensors = self._to_tensors("wv")
        with open_output(fname_or_handle) as out:
            write_tensors(out, "KeyedVectors", {"wv": metadata}, tensors)

    @classmethod
    def load(cls, fname: PathLike, mmap: str | None = None, verify: bool | None = None) -> "KeyedVectors":
        """Open saved vectors, or a saved model's word vectors. `mmap="r"` shares them between processes."""
        _, metadata, tensors = read_saved(fname, ("KeyedVectors", *MODEL_KINDS), mmap, verify)
        return KeyedVectors._from_tensors("wv", metadata["wv"], tensors)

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
    ) -> "KeyedVectors":
        """Read word2vec's text or binary format, GloVe's, or fastText's .vec.

        The format is detected, so `binary` has no effect, and `no_header` is needed only where the first
        row looks like a header. Counts come from `fvocab`; without it they merely keep the file's order.
        """
        codec = KeyCodec(encoding, unicode_errors)
        counts = None if fvocab is None else read_counts(fvocab, codec)
        with open_vectors(fname) as file:
            refuse_other_formats(file)
            keys, vectors, _ = read_word2vec(file, codec, limit, datatype, no_header)
        if counts is None:
            return KeyedVectors._from_table(VectorTable(keys, vectors))
        if missing := [key for key in keys if key not in counts]:
            message = (
                f"{fvocab} has no count for {len(missing):,} key(s), such as {missing[0]!r}; they get 0."
            )
            warnings.warn(message, EmbeddingsWarning, stacklevel=2)
        return KeyedVectors._of(keys, vectors, [counts.get(str(key), 0) for key in keys])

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
        if other.vector_size != self._table().shape[1]:
            raise InputError(f"{fname} has vectors of size {other.vector_size}, not {self.vector_size}.")
        shared = [key for key in other.index_to_key if key in self.key_to_index]
        self.add_vectors(shared, other._vectors_of(shared), replace=True)
        for name in self._arrays_by_key():
            if name.endswith("lockf"):
                locks = np.array(np.broadcast_to(getattr(self, name), len(self)), np.float32)
                locks[[self.key_to_index[key] for key in shared]] = lockf
                setattr(self, name, locks)
        logger.info("Took %d of %d vectors from %s.", len(shared), len(self), fname)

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

    def export(self, path: PathLike, format: str | None = None, escape: bool = False) -> None:
        """Write "word2vec", "word2vec-binary", "glove", "parquet", or a "projector" or "model2vec" folder.

        Without `format`, the suffix decides. `escape` is as in save_word2vec_format.
        """
        write_format(path, choose_format(path, format), self._exported_table(), escape)

    def _exported_table(self) -> VectorTable:
        table, counts = self._table(), self.expandos.get("count")
        if (row := first_bad_row(table)) is not None:
            raise StateError(
                f"The vector of {self.index_to_key[row]!r} holds NaN or infinity. Mend it first."
            )
        if not table.shape[1]:
            raise StateError("Vectors of size 0 cannot be exported.")
        return VectorTable(
            self.index_to_key[: len(table)], table, None if counts is None else counts[: len(table)]
        )

    @staticmethod
    def _from_table(table: VectorTable) -> "KeyedVectors":
        """Where a file has no counts, falling ones stand in for its order, as in gensim."""
        counts = np.arange(len(table.keys), 0, -1) if table.counts is None else table.counts
        return KeyedVectors._of(table.keys, table.vectors, counts)

    @staticmethod
    def _of(keys: Iterable[Key], vectors: np.ndarray, counts: Any = None) -> "KeyedVectors":
        """Wrap distinct keys and their table, without copying it."""
        wrapped = KeyedVectors(vectors.shape[1], dtype=vectors.dtype)
        wrapped._set_keys(keys, counts)
        wrapped.vectors = vectors
        return wrapped

    def _subword_settings(self) -> dict[str, Any] | None:
        return None

    def _to_tensors(self, prefix: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        table = self._table()
        arrays = {name: getattr(self, name) for name in self._ARRAYS}
        arrays["vectors"] = table if len(table) == len(self) else self.vectors
        arrays |= {f"expandos.{name}": values for name, values in self.expandos.items()}
        tensors, types = pack_keys(f"{prefix}.keys", self.index_to_key[: len(table)]), {}
        for name, array in arrays.items():
            types[name], tensors[f"{prefix}.{name}"] = pack_array(name, array)
        metadata = {"vector_size": table.shape[1], "subwords": self._subword_settings(), "arrays": types}
        return metadata | {"events": self._events_as_data()}, tensors

    @staticmethod
    def _from_tensors(
        prefix: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
    ) -> "KeyedVectors":
        from embeddings.vectors.subwords import FastTextKeyedVectors  # a subclass, so it imports this module

        size, subwords = metadata["vector_size"], metadata["subwords"]
        loaded = FastTextKeyedVectors._empty(size, **subwords) if subwords else KeyedVectors(size)
        loaded._set_keys(unpack_keys(f"{prefix}.keys", tensors))
        for name, dtype in metadata["arrays"].items():
            array = unpack_array(dtype, tensors[f"{prefix}.{name}"])
            if name.startswith("expandos."):
                loaded.expandos[name.removeprefix("expandos.")] = array
            elif name in loaded._ARRAYS:
                setattr(loaded, name, array)
        loaded.lifecycle_events = metadata.get("events", [])
        loaded.index_to_key += [None] * (len(loaded.vectors) - len(loaded))
        return loaded
