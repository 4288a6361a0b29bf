"""A classifier that fastText trained, with the methods of fastText's own model object."""

import contextlib
import functools
import io
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np

from embeddings._checks import real_number, whole_number
from embeddings._public import public
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import EmbeddingsError, FileError, FormatError, MissingFileError, WrongTypeError
from embeddings.fasttext.batches import in_parts
from embeddings.fasttext.lines import (
    LINE_END,
    as_bytes,
    as_line,
    as_text,
    as_texts_bytes,
    check_error_handler,
    line_tokens,
    several_lines,
)
from embeddings.fasttext.scorer import TextScorer
from embeddings.fasttext.testing import LabelTally, share, tally_file
from embeddings.io.output import open_output
from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextHead, read_head
from embeddings.io.vector_files.fasttext_classifier import (
    input_count,
    matrix_rows,
    read_classifier,
    write_classifier,
)
from embeddings.io.vector_files.vector_input import VectorInput, open_vectors
from embeddings.kernels.fasttext.labels import EVERY_LABEL
from embeddings.kernels.fasttext.predict import NO_ROWS
from embeddings.kernels.fasttext.tokens import END_OF_LINE, LABEL_PREFIX, hash_bytes
from embeddings.training.tables import zeros

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_FEW_TEXTS = 8  # are quicker one by one than as a batch
_NO_THRESHOLD = -1.0  # at 0, a tree's labels below 1e-5 would be left out


class NotOfferedError(EmbeddingsError, NotImplementedError, ValueError):
    """A call of fastText's that goes beyond scoring. Its programs catch ValueError."""


class _UnreadableError(FileError, ValueError):
    """fastText raises ValueError for a file that it cannot open."""


class _AbsentError(_UnreadableError, MissingFileError):
    """The same, where there is no such file."""


@public()
class FastTextClassifier:
    """What `fasttext.load_model` returns. It never changes, so threads and forked processes may share it."""

    def __init__(self, model_path: PathOrFile) -> None:
        with _opened(model_path) as file:
            self._read(file, None)

    def predict(
        self, text: str | list[str], k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> Any:
        """The k most probable labels that reach `threshold`, and their probabilities. k=-1 is no limit.

        A line gives a tuple and a float64 array. A list of lines gives a list of lists and a list of
        float32 arrays.
        """
        k, threshold, name_of = self._checked(k, threshold, on_unicode_error)
        if isinstance(text, list):
            return self._predict_lines(text, k, threshold, name_of)
        numbers, probabilities = self._scorer.predict_one(as_line(text), k, threshold, _DOUBLE)
        return tuple(map(name_of, numbers)), probabilities

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """A float32 row for each text, in the order of `labels`; NaN where fastText predicts nothing.

        This is not one of fastText's methods. Line feeds count as spaces.
        """
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise WrongTypeError(f"Give a list of texts, not a {type(texts).__name__}.")
        listed = _checked_texts(list(texts))
        matrix = np.empty((len(listed), self._head.label_count), np.float32)

        def predict(part: slice) -> None:
            out = self._scorer.predict_many(
                as_texts_bytes(listed[part]), LINE_END, EVERY_LABEL, _NO_THRESHOLD
            )
            out.probabilities[out.found == NO_ROWS] = np.nan
            matrix[part] = out.probabilities

        in_parts(listed, self._head.label_count, predict)
        return matrix

    @property
    def is_multilabel(self) -> bool:
        """Whether each label is judged by itself, as with the losses ova and ns. Not one of fastText's."""
        return self._head.settings.loss in (fasttext_bin.ONE_VS_ALL, fasttext_bin.NEGATIVE_SAMPLING)

    def test(self, path: PathOrFile, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of examples in a file of labelled lines, and the precision and recall on them."""
        examples, given, predicted, right = self._tally(path, k, threshold)
        return examples, share(right.sum(), predicted.sum()), share(right.sum(), given.sum())

    def test_label(self, path: PathOrFile, k: int = 1, threshold: float = 0.0) -> dict[str, dict[str, float]]:
        """Each label's "precision", "recall" and "f1score"."""
        return {
            label: {
                "precision": share(right, predicted),
                "recall": share(right, given),
                "f1score": share(2 * right, predicted + given),
            }
            for label, given, predicted, right in zip(
                self.get_labels(), *self._tally(path, k, threshold)[1:], strict=True
            )
        }

    # The dictionary

    @functools.cached_property
    def labels(self) -> list[str]:
        return self.get_labels()

    @functools.cached_property
    def words(self) -> list[str]:
        return self.get_words()

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        return self._entries(slice(self._head.word_count, None), include_freq, on_unicode_error)

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        return self._entries(slice(self._head.word_count), include_freq, on_unicode_error)

    def get_word_id(self, word: str) -> int:
        """-1 for an unknown word. Labels are numbered after the words."""
        return self._numbers.get(as_bytes(word), -1)

    def get_label_id(self, label: str) -> int:
        """Its place in `labels`, or -1."""
        return max(-1, self.get_word_id(label) - self._head.word_count)

    def get_subword_id(self, subword: str) -> int:
        """The row of the input matrix that an n-gram has before any pruning."""
        if not self._head.settings.bucket:
            raise NotOfferedError(f"{self._scorer.name} has no n-grams.")
        return self._head.word_count + hash_bytes(as_bytes(subword)) % self._head.settings.bucket

    def get_subwords(self, word: str, on_unicode_error: str = "strict") -> tuple[list[str], np.ndarray]:
        """The word if it is known and its n-grams, and the rows of those that pruning has left."""
        check_error_handler(on_unicode_error)
        rows, settings = self._word_rows(word), self._head.settings
        whole = "" if as_bytes(word) == END_OF_LINE else f"<{word}>"
        parts = [word] * (word in self) + [
            whole[first : first + size]
            for first in range(len(whole))
            for size in range(max(1, settings.min_n), min(settings.max_n, len(whole) - first) + 1)
            if size > 1 or 0 < first < len(whole) - 1
        ]
        return [as_text(as_bytes(part), on_unicode_error) for part in parts], rows.astype(np.int64)

    def get_line(self, text: str | list[str], on_unicode_error: str = "strict") -> Any:
        """A line's words, and those of its labels that the model knows."""
        check_error_handler(on_unicode_error)
        if isinstance(text, list):
            lines = [self.get_line(line, on_unicode_error) for line in _checked_texts(text)]
            return [words for words, _ in lines], [labels for _, labels in lines]
        tokens, words, labels = line_tokens(as_line(text)), [], []
        for token in tokens[: tokens.index(END_OF_LINE) + 1]:
            if (number := self._numbers.get(token, -1)) >= self._head.word_count:
                labels.append(as_text(token, on_unicode_error))
            elif number >= 0 or not token.startswith(LABEL_PREFIX):
                words.append(as_text(token, on_unicode_error))
        return words, labels

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and 0 <= self.get_word_id(word) < self._head.word_count

    # Vectors

    def get_dimension(self) -> int:
        return self._head.settings.size

    def is_quantized(self) -> bool:
        return self._head.is_quantized

    def get_sentence_vector(self, text: str) -> np.ndarray:
        """The mean of a line's rows, from which its labels are predicted."""
        return self._scorer.mean_of(self._scorer.text_rows(as_line(text)))

    def get_word_vector(self, word: str) -> np.ndarray:
        """The mean of the word's row and its character n-grams' rows; zeros if it has neither."""
        return self._scorer.mean_of(self._word_rows(word))

    __getitem__ = get_word_vector

    def get_input_vector(self, ind: int) -> np.ndarray:
        row = whole_number("ind", ind, 0, input_count(self._head) - 1)
        return matrix_rows(self._scorer.model.inputs, np.array([row]))[0]

    def get_input_matrix(self) -> np.ndarray:
        """A copy."""
        return self._copy_of(self._scorer.model.inputs)

    def get_output_matrix(self) -> np.ndarray:
        """A copy."""
        return self._copy_of(self._scorer.model.outputs)

    # The rest of fastText's model

    @property
    def f(self) -> "Binding":
        return Binding(self)

    def save_model(self, path: PathLike) -> None:
        with open_output(path) as out:
            write_classifier(out, self._scorer.model)

    def quantize(self, *_: Any, **__: Any) -> NoReturn:
        raise NotOfferedError(
            "embeddings.fasttext does not change a model. Use fastText's own program for that, or train an "
            "embeddings.TextClassifier and save it with max_bytes=."
        )

    set_matrices = quantize

    def get_nearest_neighbors(self, *_: Any, **__: Any) -> NoReturn:
        raise NotOfferedError(
            "embeddings.fasttext only classifies. For similar words and analogies, use "
            "embeddings.load_facebook_vectors(path).most_similar()."
        )

    get_analogies = get_nearest_neighbors

    def get_meter(self, *_: Any, **__: Any) -> NoReturn:
        raise NotOfferedError("There is no meter. Draw curves from model.probabilities(texts) instead.")

    def __getstate__(self) -> dict[str, Any]:
        """The file's bytes, so that the reader checks them again."""
        write_classifier(out := io.BytesIO(), self._scorer.model)
        return {"name": self._scorer.name, "file": out.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._read(VectorInput(io.BytesIO(state["file"]).read, state["name"], len(state["file"])), None)

    def __repr__(self) -> str:
        return f"FastTextClassifier({self._scorer.name!r})"

    def _read(self, file: VectorInput, head: FastTextHead | None) -> None:
        self._head = head = head or read_head(file)
        if head.settings.model != fasttext_bin.SUPERVISED:
            raise FormatError(
                f"{file.name} holds word vectors, not a classifier. embeddings.load() opens it."
            )
        self._scorer = TextScorer(read_classifier(file, head, zeros), file.name)
        self._namers: dict[str, Callable[[int], str]] = {}
        self._label_count = head.label_count

    def _checked(self, k: int, threshold: float, on_unicode_error: str) -> tuple[int, float, Any]:
        """With the function from a label's number to its name. The usual arguments pass quickly."""
        if type(k) is not int or not 0 < k <= self._label_count:
            k = self._label_count if k == -1 else min(whole_number("k", k, 1), self._label_count)
        if type(threshold) is not float or not -1.0 <= threshold <= 1.0:
            threshold = real_number("threshold", threshold, -math.inf)
        try:
            return k, threshold, self._namers[on_unicode_error]
        except (KeyError, TypeError):
            return k, threshold, self._new_namer(on_unicode_error)

    def _new_namer(self, on_unicode_error: str) -> Callable[[int], str]:
        check_error_handler(on_unicode_error)
        labels = self._head.entries[self._head.word_count :]

        def decode(number: int) -> str:
            return as_text(labels[number], on_unicode_error)

        try:
            self._namers[on_unicode_error] = list(map(decode, range(len(labels)))).__getitem__
        except UnicodeDecodeError:  # as in fastText, that label fails only when it is predicted
            self._namers[on_unicode_error] = decode
        return self._namers[on_unicode_error]

    def _predict_lines(
        self, texts: list[str], k: int, threshold: float, name_of: Callable[[int], str]
    ) -> tuple[list[list[str]], list[np.ndarray]]:
        labels: list[Any] = [None] * len(texts)
        probabilities = labels.copy()
        if len(texts) <= _FEW_TEXTS:
            for place, text in enumerate(texts):
                numbers, values = self._scorer.predict_one(as_line(text), k, threshold, _SINGLE)
                labels[place], probabilities[place] = list(map(name_of, numbers)), values
            return labels, probabilities

        def predict(part: slice) -> None:
            if any("\n" in text for text in texts[part]):
                raise several_lines()
            out = self._scorer.predict_many(as_texts_bytes(texts[part]), LINE_END, k, threshold)
            numbers, values = out.labels.tolist(), list(out.probabilities)
            for place in np.flatnonzero(out.found < k).tolist():
                found = max(0, out.found[place])
                numbers[place], values[place] = numbers[place][:found], values[place][:found].copy()
            labels[part], probabilities[part] = [list(map(name_of, row)) for row in numbers], values

        in_parts(_checked_texts(texts), k, predict)
        return labels, probabilities

    def _tally(self, path: PathOrFile, k: int, threshold: float) -> LabelTally:
        k, threshold, _ = self._checked(k, threshold, "strict")
        with _opened(path) as file:
            return tally_file(self._scorer, file, k, threshold)

    def _entries(self, part: slice, include_freq: bool, on_unicode_error: str) -> Any:
        check_error_handler(on_unicode_error)
        entries = [as_text(entry, on_unicode_error) for entry in self._head.entries[part]]
        return (entries, self._head.counts[part].copy()) if include_freq else entries

    @functools.cached_property
    def _numbers(self) -> dict[bytes, int]:
        return {entry: number for number, entry in enumerate(self._head.entries)}

    def _word_rows(self, word: str) -> np.ndarray:
        data = as_bytes(word)
        rows = np.empty(0, np.uint32) if data == END_OF_LINE else self._scorer.ngram_rows(data)
        return np.insert(rows, 0, self._numbers[data]) if word in self else rows

    def _copy_of(self, matrix: Any) -> np.ndarray:
        if self.is_quantized():
            raise NotOfferedError("A quantized model has no whole matrices. get_input_vector() gives a row.")
        return matrix.copy()


class Binding:
    """`model.f`, which in fastText is the C++ object. Programs call it to get round errors under NumPy 2."""

    def __init__(self, model: FastTextClassifier) -> None:
        self._model = model

    def predict(self, text: str, k: int, threshold: float, on_unicode_error: str) -> list[tuple[float, str]]:
        """Of the first line alone, whose end counts as a word only if the text has it."""
        k, threshold, name_of = self._model._checked(k, threshold, on_unicode_error)
        data = as_bytes(text).replace(b"\n", LINE_END, 1)
        numbers, probabilities = self._model._scorer.predict_one(data, k, threshold, _DOUBLE)
        return list(zip(probabilities.tolist(), map(name_of, numbers), strict=True))


def classifier_from(file: VectorInput, head: FastTextHead | None = None) -> FastTextClassifier:
    """From a file that is open. `head` is for one that has been read that far."""
    model = FastTextClassifier.__new__(FastTextClassifier)
    model._read(file, head)
    return model


def head_of(model: FastTextClassifier) -> FastTextHead:
    return model._head


@contextlib.contextmanager
def _opened(source: PathOrFile) -> Iterator[VectorInput]:
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise WrongTypeError(f"Give a file's path, not a {type(source).__name__}.")
    try:
        with open_vectors(source) as file:
            yield file
    except FileError as error:
        raise (_AbsentError if isinstance(error, MissingFileError) else _UnreadableError)(
            str(error)
        ) from error


def _checked_texts(texts: list[str]) -> list[str]:
    if set(map(type, texts)) != {str}:
        as_texts_bytes(texts)  # which names the first that is no text
    return texts
