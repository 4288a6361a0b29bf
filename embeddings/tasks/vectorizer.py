"""TextVectorizer: embed() as a step of scikit-learn."""

import copy
from typing import Any, Self

import numpy as np

from embeddings._extras import require
from embeddings._migrations import vectorizer_state
from embeddings._public import public
from embeddings._types import TextsLike
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.inputs import Readable, TaggedDocument, is_one_shot, listed_texts
from embeddings.errors import InputError, SettingError
from embeddings.models.base import Model
from embeddings.models.dense.origins import Origin
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.models.inspection import is_untrained, stored_settings
from embeddings.text import Pipeline
from embeddings.vectors.keyed import KeyedVectors

try:
    from sklearn.base import BaseEstimator, TransformerMixin
except ImportError:  # `from embeddings import *`, and serving a pickle, need no extra
    BaseEstimator, TransformerMixin = type("BaseEstimator", (), {}), type("TransformerMixin", (), {})

_OF_MODEL = "model__"


@public()
class TextVectorizer(TransformerMixin, BaseEstimator):
    """Turns texts, or one column of them, into the rows that `model.embed(texts, weighting)` gives.

    A trained model or KeyedVectors is used as it is, and clones share it. Of an untrained model, fit()
    trains a copy on its texts, and a search may vary its settings, as in `model__vector_size`. Either way
    `model_` is the one in use. `pipeline` tokenizes for a model or vectors that have none yet.
    Once it is fitted, it refuses a model that has changed, which the steps after it would misread.
    """

    _origin: Origin | None = None  # how the fit made its rows

    def __init__(
        self, model: Model | KeyedVectors, weighting: str | None = None, *, pipeline: Pipeline | None = None
    ) -> None:
        self.model, self.weighting, self.pipeline = model, weighting, pipeline

    def fit(self, X: TextsLike, y: object = None) -> Self:
        """`y` has no effect."""
        texts = self._texts(X)
        TextVectors(self.model, self.weighting)  # refuses a mistake before the training
        self.model_ = self._trained_copy(self.model, texts) if is_untrained(self.model) else self.model
        self._origin = TextVectors(self.model_, self.weighting, self.pipeline, texts).describe()
        return self

    def transform(self, X: TextsLike) -> np.ndarray:
        model, texts = self._model_in_use(), self._texts(X)
        embed = TextVectors(model, self.weighting, self.pipeline, texts)
        if self._origin:
            embed.as_fitted(self._origin, repr(model), "this TextVectorizer")
        return embed.matrix(texts)

    def fit_transform(self, X: TextsLike, y: object = None) -> np.ndarray:
        if is_untrained(self.model) and is_one_shot(X):
            if isinstance(X, Readable):
                raise SettingError("This corpus can be read only once, and is needed twice. Save it first.")
            X = listed_texts(X)
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """`input_features` has no effect."""
        return np.array([f"vector_{n}" for n in range(self._model_in_use().vector_size)], object)

    def get_params(self, deep: bool = True) -> dict[str, object]:
        settings = stored_settings(self.model) if deep and is_untrained(self.model) else {}
        own = {"model": self.model, "weighting": self.weighting, "pipeline": self.pipeline}
        return own | {_OF_MODEL + name: value for name, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        """Our models are no estimators, so scikit-learn's own could not reach their settings."""
        for name in params.keys() & self.get_params(deep=False).keys():
            setattr(self, name, params.pop(name))
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise SettingError(
                f"TextVectorizer has no parameter {unknown[0]!r}, only {', '.join(self.get_params())}. "
                "A model's settings can vary only while it is untrained."
            )
        if params:
            self.model = copy.deepcopy(self.model)  # the caller and the clones hold it too
            for name, value in params.items():
                setattr(self.model, name.removeprefix(_OF_MODEL), value)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vectorizer_state(state))
        if self._origin and "signature" not in self._origin:
            self._origin |= TextVectors(self.model_, self.weighting).describe()

    def __sklearn_clone__(self) -> Self:
        """scikit-learn would copy the tables and the phrases, for every fold."""
        light = copy.copy(self).set_params(model=None, pipeline=None)
        return BaseEstimator.__sklearn_clone__(light).set_params(model=self.model, pipeline=self.pipeline)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self) or not is_untrained(self.model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _model_in_use(self) -> Model | KeyedVectors:
        if not self.__sklearn_is_fitted__():
            error = require("sklearn.exceptions", "fit", "TextVectorizer").NotFittedError
            raise error("The model of this TextVectorizer is untrained. Call fit() first.")
        return vars(self).get("model_", self.model)

    def _texts(self, X: TextsLike) -> TextsLike:
        if self.pipeline is not None and isinstance(X, Readable):
            raise SettingError("This corpus has its own way to tokenize. Give pipeline to it instead.")
        if len(getattr(X, "shape", ())) != 2 or (cells := np.asarray(X)).dtype.kind in "iu":
            return X  # a row of integers is a document of ids
        if cells.shape[1] != 1:
            raise InputError(
                f"X has {cells.shape[1]:,} columns, and a TextVectorizer takes one column of texts. Use one "
                "vectorizer for each column. For rows of tokens, give X.tolist()."
            )
        return cells[:, 0].tolist()

    def _trained_copy(self, untrained: Model, corpus: Any) -> Model:
        model = copy.deepcopy(untrained)
        if not isinstance(corpus, Readable):
            texts = listed_texts(corpus)
            if self.pipeline or any(isinstance(text, str) for text in texts):
                corpus = Corpus.from_texts(texts, pipeline=self.pipeline)
            else:
                corpus = [TaggedDocument(words, [number]) for number, words in enumerate(texts)]
        if not len(model.wv):
            model.build_vocab(corpus)
        model.train(corpus)
        return model
