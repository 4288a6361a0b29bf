"""The names of fastText's module `fasttext.FastText`, from which programs import them too."""

import sys
from typing import Any, NoReturn

from embeddings._types import PathOrFile
from embeddings.fasttext.classifier import FastTextClassifier, NotOfferedError
from embeddings.fasttext.lines import as_bytes, as_text, line_tokens

EOS, BOW, EOW = "</s>", "<", ">"
_FastText = FastTextClassifier


def load_model(path: PathOrFile) -> FastTextClassifier:
    """Open a classifier's .bin or .ftz file."""
    return FastTextClassifier(path)


def tokenize(text: str) -> list[str]:
    """The tokens between ASCII whitespace, with </s> for each line feed."""
    return [as_text(token, "surrogateescape") for token in line_tokens(as_bytes(text))]


def train_supervised(*_: Any, **__: Any) -> NoReturn:
    raise NotOfferedError(
        "embeddings.fasttext only scores with fastText's classifiers. "
        "To train one, use embeddings.TextClassifier().fit(texts, labels)."
    )


def train_unsupervised(*_: Any, **__: Any) -> NoReturn:
    raise NotOfferedError(
        "embeddings.fasttext only scores with fastText's classifiers. "
        "To train word vectors with character n-grams, use embeddings.FastText(corpus)."
    )


def eprint(*values: Any, **how: Any) -> None:
    """Programs replace this to silence a notice of fastText's. Nothing here calls it."""
    print(*values, file=sys.stderr, **how)
