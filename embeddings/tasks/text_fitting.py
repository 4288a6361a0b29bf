"""From a file of labelled texts to a TextClassifier, and telling such a file from one of numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from embeddings.errors import InputError
from embeddings.io.streams import is_local_file
from embeddings.io.tables.matrix_reader import holds_more_words
from embeddings.io.tables.open_table import ReadOptions, open_table
from embeddings.io.tables.parquet_table import is_parquet_folder
from embeddings.io.tables.table import TEXT_NAMES
from embeddings.tasks.file_fitting import INFERRED_COLUMN, read_labels

if TYPE_CHECKING:  # numbers need no numba
    from embeddings.models.classifier.text_classifier import TextClassifier


def holds_texts(source: str, options: ReadOptions, label: str | None) -> bool:
    """By the file's first rows. `label` is the column of labels, if it has one. A pipe is not looked into."""
    if not (is_local_file(source) or is_parquet_folder(source)):
        return False
    beside = [label] if label else []
    try:
        with open_table(source, options, beside, TEXT_NAMES, holds="texts") as table:
            has_vectors = any(map(INFERRED_COLUMN.fullmatch, table.columns))
            return not has_vectors and holds_more_words(table, beside)
    except InputError:  # such as an array; the reader of numbers takes it, or says what is wrong
        return False


def fit_text_file(
    classifier: "TextClassifier",
    source: str,
    reading: dict[str, Any],
    *,
    label: str | None,
    labels: str | None,
    text: Sequence[str] | None,
    pretokenized: bool,
) -> None:
    """`label` is a column, `labels` a file, and `reading` the keywords of ReadOptions."""
    from embeddings.corpus.corpus import Corpus
    from embeddings.models.classifier.reading import WrittenLabels

    corpus = Corpus(source, text=text, tags=label, pretokenized=pretokenized, **reading)
    if labels is None:
        classifier.fit(corpus)
    else:
        rows, batch, column = read_labels(labels, ReadOptions(**reading))
        classifier.fit(corpus, WrittenLabels(rows.labels(batch, column)))
