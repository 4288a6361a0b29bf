"""What a trained model answers. Each question loads its own module, so that training loads none of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from embeddings._types import Key


class ModelQueries:
    vector_size: int

    def embed(self, texts: Any, weighting: str | None = None, *, subwords: bool = True) -> np.ndarray:
        """A float32 row for each string, token list or document of a Corpus; zeros where no word is known.

        Strings go through the model's pipeline and phrases, and token lists are taken as they are.
        `weighting` is "sif" or "mean", as in KeyedVectors.embed. Without it, Doc2Vec infers the vectors as
        infer_vectors does, and other models use "sif". With `subwords=False`, FastText passes over unseen
        words, as others do.
        """
        from embeddings.models.embedding import embedded_batches
        from embeddings.vectors.averaging import stacked

        return stacked(embedded_batches(self, texts, weighting, subwords), self.vector_size)

    def predict_output_word(self, context_words_list: Iterable[Key], topn: int = 10) -> Any:
        """The likeliest centre words for a context, with probabilities; None if no word of it is known."""
        from embeddings.models.predicting import likeliest_words

        return likeliest_words(self, context_words_list, topn)

    def predict_output_words(
        self, contexts: Any, topn: int = 10, *, allowed: Any = None, exclude: Any = None, device: str = "auto"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest rows of `wv` and their probabilities, as two arrays with a row for each context.

        `contexts` is lists of words, a Corpus, or a matrix of vectors such as `model.dv[tags]`. `allowed` and
        `exclude` are as in `wv.search`, and change no probability. A place that is left unfilled has row -1
        and probability 0, as all have where no word of the context is known.
        """
        from embeddings.models.predicting import likeliest_rows

        return likeliest_rows(self, contexts, topn, allowed, exclude, device)

    def evaluate_last_items(
        self, documents: Any, topn: int = 10, *, repeats: bool = False, device: str = "auto"
    ) -> dict[str, Any]:
        """The hit rate "score" and popularity's "baseline", over documents of two items or more.

        The `window` items before a document's last are the context, and a hit has the last among the `topn`
        likeliest. Items that the document held before are not recommended, unless `repeats`. "coverage" is
        the share of last items that could be hit at all; the rest are misses.

        The model must not have been trained on these last items. Give it other documents, or train it with
        validation="last-items", which leaves them out.
        """
        from embeddings.models.hit_rate import score_last_items

        return score_last_items(self, documents, topn, repeats, device)
