"""TextClassifier: labels for texts, with no tuning."""

import functools
import inspect
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, Self

import numpy as np

from embeddings._checks import one_of, real_number, whole_number
from embeddings._messages import counted, warn
from embeddings._public import public
from embeddings._types import Key, PathLike, PathOrFile, TextsLike
from embeddings.corpus.encoder import plan_reading
from embeddings.corpus.inputs import decode
from embeddings.errors import (
    BlankDocumentWarning,
    NotFittedError,
    SettingError,
    UnknownKeyError,
    WrongTypeError,
)
from embeddings.io.model_file import open_kind
from embeddings.io.stored_objects import class_only, pack_attributes, restore_attributes
from embeddings.models.classifier import fitting, reading, storing
from embeddings.models.classifier.evaluation import Evaluation, Scorecard
from embeddings.models.classifier.explaining import word_effects
from embeddings.models.classifier.fitted import Fitted, listed_labels
from embeddings.models.classifier.word_vectors import usable_vectors
from embeddings.models.settings import check_setting
from embeddings.scoring.dense.targets import Label, plain
from embeddings.text import Pipeline
from embeddings.training.classifier.training_set import Runner
from embeddings.training.workers import warn_if_blocked

_STORED_SETTINGS = "cost", "char_ngrams", "label_separator", "seed"


@public()
class TextClassifier:
    """Gives a text one label or several, from its words, word pairs and character n-grams.

    `cost` (the SVM's C) and `char_ngrams` are chosen from the texts unless given, and `settings_` then says
    how. `embeddings` are a model or word vectors, which help where labelled texts are few.
    `label_separator` splits a string of several labels. The result does not depend on `workers`.
    """

    _estimator_type = "classifier"

    def __init__(
        self,
        *,
        embeddings: object = None,
        pipeline: Pipeline | None = None,
        cost: float | None = None,
        char_ngrams: bool | None = None,
        label_separator: str | None = None,
        seed: int = 1,
        workers: int | None = None,
        stall_timeout: float | None = 120.0,
    ) -> None:
        # Kept as given, and checked by fit(), as scikit-learn's clone expects.
        self.embeddings, self.pipeline, self.cost, self.char_ngrams = embeddings, pipeline, cost, char_ngrams
        self.label_separator, self.seed = label_separator, seed
        self.workers, self.stall_timeout = workers, stall_timeout

    def fit(self, texts: TextsLike | PathLike, labels: Any = None) -> Self:
        """`labels` has a label or a list of them for each text.

        Without it, `texts` is a Corpus with tags, or the path of a table with a column "label" or of lines
        with fastText's __label__ marks. If the call fails or is interrupted, the classifier stays as it was.
        """
        if not isinstance(self.pipeline, Pipeline | None):
            raise WrongTypeError(f"pipeline must be a Pipeline, not {self.pipeline!r:.60}.")
        if not isinstance(self.label_separator, str | None):
            raise WrongTypeError(f"label_separator must be a string, not {self.label_separator!r:.60}.")
        wishes = fitting.Wishes(
            None if self.cost is None else float(real_number("cost", self.cost, 1e-4, 1e4)),
            one_of("char_ngrams", plain(self.char_ngrams), (None, True, False)),
            usable_vectors(self.embeddings),
            check_setting("seed", self.seed),
        )
        runner = Runner(
            check_setting("workers", self.workers), check_setting("stall_timeout", self.stall_timeout)
        )
        given = reading.with_labels(texts, labels)
        read = functools.partial(
            reading.read_training, given, labels, self.pipeline, self.label_separator, runner.workers
        )
        corpus, labelled = warn_if_blocked("Reading the texts", runner.stall_timeout, read)
        self._fitted = fitting.fit(corpus, labelled, wishes, runner, given.settings.temp_dir)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return _as_array(fitted_of(self).classes)

    @property
    def settings_(self) -> dict[str, Any]:
        """What the fit chose, and how well that did on held-out texts."""
        fitted = fitted_of(self)
        chosen = {"labels_for_a_text": fitted.task, "threshold": fitted.link.threshold}
        return chosen | fitted.features.design._asdict() | fitted.report

    @property
    def pipeline_(self) -> Pipeline:
        """What makes words of the texts."""
        return fitted_of(self).pipeline

    def predict_proba(self, texts: TextsLike) -> np.ndarray:
        """A row for each text. One with nothing known gets even odds, or zeros if labels can be several."""
        fitted = fitted_of(self)
        batches = [
            np.nan_to_num(each, nan=fitted.blind_probability) for each in _probabilities(fitted, texts)
        ]
        return np.concatenate([np.zeros((0, len(fitted.classes)), np.float32), *batches])

    def predict(self, texts: TextsLike) -> Any:
        """An array of labels; or, where texts had several, a list for each, the likeliest first.

        Labels that were given as a matrix of 0 and 1 come as one.
        """
        fitted = fitted_of(self)
        batches = _probabilities(fitted, texts)
        if fitted.is_indicator:
            return np.concatenate([np.zeros((0, len(fitted.classes)), int), *map(fitted.given, batches)])
        if fitted.task != "one":
            return [
                own for each in batches for own in listed_labels(each, fitted.given(each), fitted.classes)
            ]
        best = [np.where(np.isnan(each[:, 0]), fitted.commonest, each.argmax(axis=1)) for each in batches]
        return _as_array(fitted.classes)[np.concatenate([np.zeros(0, int), *best])]

    def evaluate(self, texts: TextsLike | PathLike, labels: Any = None) -> Evaluation:
        """Precision, recall and F1 by label, and the confusions. It takes what `fit` does."""
        fitted, given = fitted_of(self), reading.with_labels(texts, labels)
        scorecard = Scorecard(fitted.classes)
        for probabilities, true in reading.answers_with_labels(fitted, given, labels, self.label_separator):
            scorecard.add(probabilities, fitted.given(probabilities), true)
        return scorecard.evaluation()

    def score(self, texts: TextsLike | PathLike, labels: Any = None) -> float:
        """The share of texts whose likeliest label is right: accuracy, or precision at 1."""
        return float(self.evaluate(texts, labels)["accuracy"])

    def explain(
        self, text: str | Iterable[Key], label: Label | None = None, topn: int = 10
    ) -> list[tuple[Key, float]]:
        """The words that weigh most on a label, by default the likeliest. One below zero is against it."""
        fitted, topn = fitted_of(self), whole_number("topn", topn, 0)
        if label is not None and label not in fitted.classes:
            raise UnknownKeyError(f"The classifier has no label {label!r:.60}. Its labels are in classes_.")
        plan = plan_reading(
            reading.as_input([text := text if isinstance(text, str) else list(text)]), False, fitted.pipeline
        )
        tokens = list(next(decode(plan.pieces(), plan.scanner.lexicon)))
        if np.isnan(probabilities := next(reading.probabilities_of(fitted, [text]))[0]).any():
            return []
        number = int(probabilities.argmax()) if label is None else fitted.classes.index(label)
        effects = word_effects(fitted, tokens, number)
        return sorted((item for item in effects.items() if item[1]), key=lambda item: -abs(item[1]))[:topn]

    def save(
        self, path: PathLike | BinaryIO, max_bytes: int | None = None, *, ignore: Iterable[str] = ()
    ) -> None:
        """Write one file, atomically. To fit `max_bytes`, weights are rounded and some are dropped."""
        fitted, attributes = fitted_of(self), pack_attributes(self, ["_fitted", *_DEFAULTS], ignore)
        settings = {name: plain(getattr(self, name)) for name in _STORED_SETTINGS}
        most = None if max_bytes is None else whole_number("max_bytes", max_bytes, 1)
        storing.save(path, fitted, ({"settings": settings}, attributes), most)

    @class_only
    @classmethod
    def load(cls, path: PathOrFile) -> Self:
        _, metadata, tensors = open_kind(path, [storing.KIND])
        fitted = storing.unpack(metadata, tensors)
        classifier = cls(pipeline=fitted.pipeline, **metadata["settings"])
        classifier._fitted = fitted
        restore_attributes(classifier, tensors)
        return classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """No setting is an estimator, so `deep` makes no difference."""
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **settings: Any) -> Self:
        for name in settings.keys() - _DEFAULTS.keys():
            raise SettingError(f"TextClassifier has no setting {name!r}. It has {', '.join(_DEFAULTS)}.")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        given = (f"{name}={x!r}" for name, x in self.get_params().items() if repr(x) != repr(_DEFAULTS[name]))
        return f"TextClassifier({', '.join(given)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn asks

        return utils.Tags(
            "classifier",
            utils.TargetTags(required=True, multi_output=True),
            classifier_tags=utils.ClassifierTags(multi_label=True),
            input_tags=utils.InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def __getstate__(self) -> dict[str, Any]:
        if (fitted := vars(self).get("_fitted")) is None:
            return dict(vars(self))
        return vars(self) | {"_fitted": (*storing.pack(fitted), fitted.pipeline)}  # which keeps its callables

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_fitted" in state:
            self._fitted = storing.unpack(*state["_fitted"])


_DEFAULTS = {name: each.default for name, each in inspect.signature(TextClassifier).parameters.items()}


def fitted_of(classifier: TextClassifier) -> Fitted:
    """The door to a classifier for the rest of this package."""
    if (fitted := vars(classifier).get("_fitted")) is None:
        raise NotFittedError("This TextClassifier is not fitted yet. Call fit(texts, labels) first.")
    return fitted


def _probabilities(fitted: Fitted, texts: TextsLike) -> Iterator[np.ndarray]:
    unanswered = 0
    for probabilities in reading.probabilities_of(fitted, texts):
        unanswered += int(np.isnan(probabilities[:, 0]).sum())
        yield probabilities
    if unanswered:
        warn(
            f"The classifier knows nothing in {counted(unanswered, 'text')}, and can only guess.",
            BlankDocumentWarning,
        )


def _as_array(classes: list[Label]) -> np.ndarray:
    """NumPy's own strings would each be as long as the longest, and lose a final NUL."""
    return np.array(classes, object if isinstance(classes[0], str) else None)
