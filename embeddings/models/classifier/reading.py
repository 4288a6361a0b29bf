"""Whatever a classifier is given as texts and labels, as a corpus and each document's labels."""

import copy
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from embeddings._messages import setting, warn
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode, plan_reading
from embeddings.corpus.inputs import Input, Readable, TextSettings, checked_texts, input_of
from embeddings.corpus.scanner import Source
from embeddings.corpus.sources.files import Files, Saved, WholeFiles
from embeddings.corpus.sources.memory import Texts
from embeddings.corpus.sources.table_rows import Frame
from embeddings.errors import InputError, SettingError
from embeddings.models.classifier.fitted import Fitted
from embeddings.models.classifier.labels import (
    Labelled,
    as_one_class_each,
    given_labels,
    split_labels,
    written_labels,
)
from embeddings.scoring.dense.targets import Label
from embeddings.text import Lowercase, Normalize, Pipeline, WordsAndSymbols

DEFAULT_PIPELINE = Pipeline([Normalize(), WordsAndSymbols(), Lowercase()])
_LABEL_COLUMN = "label"


class WrittenLabels(list[str]):
    """The lines of a file of labels, which are read as a table's cells are."""


def as_input(texts: Any) -> Input:
    """Token lists go through the pipeline's later steps too, so that they meet the same words as raw text."""
    if isinstance(texts, os.PathLike):
        texts = Corpus(texts)
    if isinstance(texts, Readable):
        given = input_of(texts)
        # A label that stayed in its line would give itself away.
        return Input(_with_columns(given.source, drops_marks=True), given.settings._replace(is_raw=True))
    if getattr(texts, "ndim", 1) == 2 and texts.shape[1] == 1:  # as scikit-learn hands on one column
        texts = np.asarray(texts, object)[:, 0]
    return Input(Texts(checked_texts(texts)), TextSettings(is_raw=True))


def with_labels(texts: Any, labels: Any) -> Input:
    """Without `labels` a string is a path, and a table's column of labels need not be named."""
    given = as_input(Corpus(texts) if labels is None and isinstance(texts, str) else texts)
    source = given.source
    if labels is None and isinstance(source, Texts) and source.tags is None:
        raise InputError("The texts have no labels. Give a label for each, or a Corpus with tags.")
    if labels is None and _is_table(source) and not source.columns.tags:
        source = _with_columns(source, tags=(_LABEL_COLUMN,))
    return replace(given, source=source)


def read_training(
    given: Input, labels: Any, pipeline: Pipeline | None, separator: str | None, workers: int
) -> tuple[EncodedCorpus, Labelled]:
    are_values = labels is not None and not isinstance(labels, WrittenLabels)
    labelled = given_labels(labels, separator) if are_values else None  # before the long reading
    corpus = _encoded(given, pipeline, labels is None, workers)
    if labelled:
        _check_count(corpus.document_count, len(labelled.lists))
        return corpus, labelled
    cells = _tags_of(corpus) if labels is None else [[label] for label in labels]
    _check_count(corpus.document_count, len(cells))
    if labels is None and not _are_written(given.source, corpus.report):
        return corpus, _as_tagged(cells, separator)
    lists = written_labels(cells, separator)
    if missing := [number for number, own in enumerate(lists) if own is None]:
        _report_missing(given.source, [(number, cells[number][0]) for number in missing])
        corpus = corpus.select(np.delete(np.arange(len(lists)), missing))
    return corpus, as_one_class_each([own for own in lists if own is not None], separator)


def probabilities_of(fitted: Fitted, texts: Any) -> Iterator[np.ndarray]:
    """A batch at a time, with a row of NaN for a text of which nothing is known."""
    return (rows for _, rows in fitted.answers(plan_reading(as_input(texts), False, fitted.pipeline)))


def answers_with_labels(
    fitted: Fitted, given: Input, labels: Any, separator: str | None
) -> Iterator[tuple[np.ndarray, Sequence[Sequence[Label]]]]:
    """Each batch's probabilities, and its texts' true labels."""
    true = None if labels is None else given_labels(labels, separator, fitted.classes).lists
    plan, count, missing = plan_reading(given, None if true is None else False, fitted.pipeline), 0, []
    for tags, probabilities in fitted.answers(plan):
        first, count = count, count + len(probabilities)
        cells = tags or [()] * len(probabilities)
        if true is not None:
            if count <= len(true):
                yield probabilities, true[first:count]
        elif _are_written(given.source, plan.report()):
            lists = written_labels(cells, separator, fitted.classes)
            missing += [(first + row, cells[row][0]) for row, own in enumerate(lists) if own is None]
            yield probabilities[[own is not None for own in lists]], [own for own in lists if own is not None]
        else:
            yield probabilities, _as_tagged(cells, separator).lists
    if true is not None:
        _check_count(count, len(true))
    if missing:
        _report_missing(given.source, missing)


def _encoded(given: Input, pipeline: Pipeline | None, is_tagged: bool, workers: int) -> EncodedCorpus:
    own = given.settings.pipeline
    if pipeline is not None and (own not in (None, pipeline) or isinstance(given.source, Saved)):
        raise SettingError("The corpus has a pipeline of its own. Leave out the classifier's.")
    settings = given.settings._replace(pipeline=own or pipeline or DEFAULT_PIPELINE)
    return encode(Input(given.source, settings), tagged=None if is_tagged else False, workers=workers)


def _as_tagged(tags: Sequence[Sequence[Any]], separator: str | None) -> Labelled:
    return Labelled([split_labels(own, separator) for own in tags])


def _are_written(source: Source, report: dict[str, Any]) -> bool:
    """Whether its tags are a table's cells, in which people spell one label in several ways."""
    return (_is_table(source) or isinstance(source, Saved)) and "marked_labels" not in report


def _report_missing(source: Source, missing: Sequence[tuple[int, object]]) -> None:
    """Each is a text's number, and what stands in its label's place."""
    number, mark = missing[0]
    problem = f"Text {number + 1:,} of {source} has no label, but {mark!r} ({len(missing):,} such in all)."
    if getattr(getattr(source, "options", source), "on_error", "raise") == "raise":
        raise InputError(
            f"{problem} If that is a class, give it another name. Or skip such rows with "
            f"{setting('on_error', 'skip')}."
        )
    warn(f"{problem} They were skipped.")


def _check_count(texts: int, labels: int) -> None:
    if texts != labels:
        raise InputError(
            f"There are {texts:,} texts and labels for {labels:,}. Give one entry for each text."
        )


def _with_columns(source: Source, **changes: Any) -> Source:
    if not _is_table(source):
        return source
    changed = copy.copy(source)
    changed.columns = source.columns._replace(**changes)
    return changed


def _is_table(source: Source) -> TypeGuard[Files | Frame]:
    return isinstance(source, Files | Frame) and not isinstance(source, Saved | WholeFiles)


def _tags_of(corpus: EncodedCorpus) -> list[Sequence[Any]]:
    tags = [corpus.tag_keys[id] for id in corpus.tag_ids.tolist()]
    return [tags[start:stop] for start, stop in itertools.pairwise(corpus.tag_starts.tolist())]
