"""From a labelled corpus to a fitted classifier."""

import logging
from typing import NamedTuple

import numpy as np

from embeddings._messages import counted, warn
from embeddings._types import PathLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import BlankDocumentWarning, InputError
from embeddings.kernels.score.bags import Bags
from embeddings.models.classifier import word_vectors
from embeddings.models.classifier.features import Design, Features, batches_of
from embeddings.models.classifier.fitted import Fitted
from embeddings.models.classifier.labels import Labelled, numbered
from embeddings.scoring.dense.targets import Label
from embeddings.text import Pipeline, Whitespace
from embeddings.training.classifier.choosing import choose, learn
from embeddings.training.classifier.training_set import Runner, TrainingSet
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

# Long texts have words enough, so n-grams and the factored model cost time and add nothing. And their
# commonest words would drown the others.
_LONG_FROM_WORDS = 100
_IDF_POWER_OF_SHORT, _IDF_POWER_OF_LONG = 1.0, 1.5
# A text is trusted in full if as much of it is known as of all but the oddest training texts. The limits are
# for a few texts, which share little, and for repeated ones, which share all.
_ODD_SHARE, _FULL_COVERAGES = 0.01, (0.25, 0.5)


class Wishes(NamedTuple):
    """None leaves a setting to be chosen."""

    cost: float | None
    char_ngrams: bool | None
    vectors: KeyedVectors | None
    seed: int


def fit(
    corpus: EncodedCorpus, labelled: Labelled, wishes: Wishes, runner: Runner, temp_dir: PathLike | None
) -> Fitted:
    if not corpus.word_count:
        raise InputError(
            f"The texts are empty ({corpus.document_count:,} of them), so there is nothing to learn. Check "
            "the input, and whatever drops its tokens."
        )
    classes, labels = numbered(labelled)
    _check_blanks(corpus.document_lengths == 0, labels, classes)
    pipeline, vectors = corpus.pipeline or Pipeline([Whitespace()]), wishes.vectors
    is_short = corpus.word_count < _LONG_FROM_WORDS * corpus.document_count
    design = Design(
        is_short if wishes.char_ngrams is None else wishes.char_ngrams,
        _IDF_POWER_OF_SHORT if is_short else _IDF_POWER_OF_LONG,
    )
    further = [] if vectors is None else word_vectors.further_words(vectors, pipeline, corpus.keys)
    features = Features.counted(corpus, design, further)
    examples, coverages = features.examples(corpus.keys, batches_of(corpus), temp_dir, are_counted=True)
    words = [*corpus.keys, *further]
    if vectors is not None:
        examples = examples._replace(vectors=word_vectors.word_rows(vectors, words, examples.words, labels))
    data = TrainingSet(examples, labels, len(classes), wishes.seed)

    choice = choose(data, runner, wishes.cost, may_factor=is_short)
    report = {name: value for name, value in choice._asdict().items() if name != "link"}
    logger.info(
        "Learning all texts, with cost %g and factored_weight %g.", choice.cost, choice.factored_weight
    )
    weights = learn(data, runner, choice)
    if vectors is not None:
        weights = word_vectors.without_dimensions(weights, features, words, examples.vectors, len(classes))
    return Fitted(
        pipeline,
        features,
        weights,
        choice.link,
        classes,
        data.task,
        commonest=int(np.bincount(labels.words).argmax()),
        is_indicator=labelled.columns is not None,
        full_coverage=float(np.clip(np.quantile(coverages[data.texts], _ODD_SHARE), *_FULL_COVERAGES)),
        report=report | {"word_vectors": vectors is not None},
    )


def _check_blanks(is_blank: np.ndarray, labels: Bags, classes: list[Label]) -> None:
    if not is_blank.any():
        return
    of_blank = np.repeat(is_blank, np.diff(labels.starts))
    if len(lost := np.setdiff1d(labels.words[of_blank], labels.words[~of_blank])):
        raise InputError(
            f"All texts with the label {classes[lost[0]]!r:.60} are empty. Give it some words, or drop them."
        )
    warn(
        f"Left out {counted(int(is_blank.sum()), 'empty text')}. The first is number "
        f"{is_blank.argmax():,}, counted from 0.",
        BlankDocumentWarning,
    )
