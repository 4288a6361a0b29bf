"""Precision and recall on a file of labelled lines, counted as fastText counts them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from embeddings._messages import warn
from embeddings.fasttext.batches import in_parts
from embeddings.fasttext.lines import LINE_END, line_tokens
from embeddings.fasttext.scorer import TextScorer
from embeddings.io.vector_files.vector_input import KeyCodec, VectorInput
from embeddings.kernels.fasttext.predict import NO_ROWS
from embeddings.kernels.fasttext.tokens import END_OF_LINE


class LabelTally(NamedTuple):
    """Each array has a count for each label."""

    examples: int
    given: np.ndarray
    predicted: np.ndarray
    right: np.ndarray


def share(part: int, whole: int) -> float:
    return int(part) / int(whole) if whole else math.nan


def tally_file(scorer: TextScorer, file: VectorInput, k: int, threshold: float) -> LabelTally:
    """A line counts if it has a label that the model knows, and anything that has a vector."""
    head = scorer.model.head
    numbers = {label: number for number, label in enumerate(head.entries[head.word_count :])}
    examples, tallies = 0, np.zeros((3, len(numbers)), np.int64)
    for texts in _examples(file):
        given, predicted, right = [], [], []
        for text, labels in zip(texts, _predicted(scorer, texts, k, threshold), strict=True):
            truth = [numbers[token] for token in filter(numbers.__contains__, text.split())]
            if truth and labels is not None:
                examples += 1
                given += truth  # a label that a line repeats counts each time
                predicted += labels
                right += [label for label in labels if label in truth]
        for tally, found in zip(tallies, (given, predicted, right), strict=True):
            tally += np.bincount(np.array(found, np.int64), minlength=len(numbers))
    if not examples:
        example = next(iter(numbers)).decode(errors="replace")
        warn(f"No line of {file.name} has a label that the model knows, such as {example}.")
    return LabelTally(examples, *tallies)


def _examples(file: VectorInput) -> Iterator[list[bytes]]:
    """Blocks of texts with their ends. The bytes stay as they are, unless a BOM or UTF-16 is in the way."""
    file.start_lines(KeyCodec())
    while block := file.peek_lines():
        file.read(len(block))
        if END_OF_LINE in block:  # fastText starts a new example after that token
            tokens = (b"\n" if token == END_OF_LINE else token for token in line_tokens(block))
            block = b" ".join(tokens)
        *lines, unended = block.replace(b"\0", b" ").split(b"\n")
        yield [*(line + LINE_END for line in lines), unended]


def _predicted(scorer: TextScorer, texts: list[bytes], k: int, threshold: float) -> list[list[int] | None]:
    results: list[list[int] | None] = [None] * len(texts)

    def predict(part: slice) -> None:
        out = scorer.predict_many(texts[part], b" ", k, threshold)
        rows = zip(out.found.tolist(), out.labels.tolist(), strict=True)
        results[part] = [None if found == NO_ROWS else labels[:found] for found, labels in rows]

    in_parts(texts, k, predict)
    return results
