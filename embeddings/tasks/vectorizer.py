"""TextVectorizer: embed() as a step of scikit-learn.

It follows scikit-learn's protocol without its base classes, so that the name imports where that is absent.
"""

import copy
from typing import Any, Self

import numpy as np

from embeddings._checks import one_of
from embeddings._extras import require
from embeddings._public import public
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoder import is_one_shot
from embeddings.corpus.new_texts import listed_texts
from embeddings.corpus.reading import Readable, TaggedDocument
from embeddings.errors import SettingError, WrongTypeError
from embeddings.models.base import Model
from embeddings.models.dense.early_fits import early_origin
from embeddings.models.dense.text_vectors import TextVectors
from embeddings.models.settings import checked_settings
from embeddings.models.state import state_of
from embeddings.text import Pipeline
from embeddings.training.tables import is_zero
from embeddings.vectors.averaging import WEIGHTINGS
from embeddings.vectors.keyed import KeyedVectors

_PARAMETERS = ("model", "weighting", "pipeline")
_OF_MODEL = "model__"


@public()
class TextVectorizer:
    """Turns texts into the rows that `model.embed(texts, weighting)` gives.

    A trained model or KeyedVectors is used as it is, and clones share it. Of an untrained model, fit()
    trains a copy on its texts, and a search may vary its settings, as in `model__vector_size`. Either way
    `model_` is the one in use. `pipeline` tokenizes for a model or vectors that have none yet.
    Once it is fitted, it refuses a model that has changed, which the steps after it would misread.
    """

    _output: str | None = None
    _origin: dict[str, Any] | None = None  # how the fit made its rows

    def __init__(self, model: Any, weighting: str | None = None, *, pipeline: Pipeline | None = None) -> None:
        self.model, self.weighting, self.pipeline = model, weighting, pipeline

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` has no effect."""
        one_of("weighting", self.weighting, (*WEIGHTINGS, None))
        if not isinstance(self.model, Model | KeyedVectors):
            raise WrongTypeError(
                f"model must be a model, such as Word2Vec(sg=1), or KeyedVectors, not {self.model!r:.60}. "
                "For a file, give embeddings.load(path)."
            )
        self.model_ = self._trained_on(X) if _is_untrained(self.model) else self.model
        embed = TextVectors.for_texts(self.model_, self.weighting, X)
        embed.named = self.pipeline or embed.named
        self._origin = embed.describe()
        return self

    def transform(self, X: Any) -> Any:
        model, texts = self._model_in_use(), self._tokenized(X)
        if self._origin is None:
            rows = model.embed(texts, self.weighting)
        else:
            rows = TextVectors.as_fitted(
                model, self._origin, repr(model), "this TextVectorizer", texts
            ).matrix(texts)
        if self._output != "pandas":
            return rows
        index = X.index if hasattr(X, "iloc") else None
        return require("pandas", "test", "A pandas output").DataFrame(
            rows, index, self.get_feature_names_out()
        )

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        if _is_untrained(self.model) and is_one_shot(X):
            if isinstance(X, Readable):
                raise SettingError("This corpus can be read only once, and is needed twice. Save it first.")
            X = listed_texts(X)
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`input_features` has no effect."""
        return np.array([f"vector_{n}" for n in range(self._model_in_use().vector_size)], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings = checked_settings(vars(self.model)) if deep and _is_untrained(self.model) else {}
        own = {name: getattr(self, name) for name in _PARAMETERS}
        return own | {_OF_MODEL + name: value for name, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        vars(self).update({name: params.pop(name) for name in _PARAMETERS if name in params})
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

    def set_output(self, *, transform: str | None = None) -> Self:
        self._output = one_of("transform", transform, ("default", "pandas", None)) or self._output
        return self

    def __repr__(self) -> str:
        named = (f", {name}={value!r}" for name in _PARAMETERS[1:] if (value := getattr(self, name)))
        return f"TextVectorizer({self.model!r}{''.join(named)})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "model_" in state and self._origin is None:
            self._origin = early_origin(self.model_, TextVectors(self.model_, self.weighting).weighting)

    def __sklearn_clone__(self) -> Self:
        """scikit-learn would copy the tables, for every fold."""
        return type(self)(**self.get_params(deep=False)).set_output(transform=self._output)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") or not _is_untrained(self.model)

    def __sklearn_tags__(self) -> Any:
        tags = require("sklearn.utils", "fit", "TextVectorizer")
        return tags.Tags(
            estimator_type=None,
            target_tags=tags.TargetTags(required=False),
            transformer_tags=tags.TransformerTags(preserves_dtype=[]),
            input_tags=tags.InputTags(two_d_array=False, string=True),
        )

    def _model_in_use(self) -> Any:
        if not self.__sklearn_is_fitted__():
            error = require("sklearn.exceptions", "fit", "TextVectorizer").NotFittedError
            raise error("The model of this TextVectorizer is untrained. Call fit() first.")
        return getattr(self, "model_", self.model)

    def _tokenized(self, texts: Any) -> Any:
        if self.pipeline is None:
            return texts
        if isinstance(texts, Readable):
            raise SettingError("This corpus has its own way to tokenize. Give pipeline to it instead.")
        return Corpus.from_texts(listed_texts(texts), pipeline=self.pipeline)

    def _trained_on(self, texts: Any) -> Model:
        model, corpus = copy.deepcopy(self.model), self._tokenized(texts)
        if not isinstance(corpus, Readable):
            texts = listed_texts(texts)
            is_raw = any(isinstance(text, str) for text in texts)
            numbered = (TaggedDocument(words, [number]) for number, words in enumerate(texts))
            corpus = Corpus.from_texts(texts) if is_raw else list(numbered)
        if not len(model.wv):
            model.build_vocab(corpus)
        model.train(corpus)
        return model


def _is_untrained(model: Any) -> bool:
    """A model from another program may have no history, but then its output rows tell."""
    if not isinstance(model, Model) or model.train_count or model.history:
        return False
    outputs = (getattr(state_of(model), name, None) for name in ("syn1neg", "syn1"))
    return all(table is None or is_zero(table) for table in outputs)
