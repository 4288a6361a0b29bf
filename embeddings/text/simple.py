"""The small tokenizer that gensim programs use."""

import re
import unicodedata

from embeddings._public import public
from embeddings.text.steps import normalized

_LETTER_RUNS = re.compile(r"[^\W\d]+")


@public()
def simple_preprocess(
    doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15
) -> list[str]:
    """Lower-case runs of letters, from `min_len` to `max_len` long. `deacc` removes accents.

    It gives the tokens of gensim's function of this name. A `Corpus` is much faster.
    """
    text = (doc.decode("utf-8", "ignore") if isinstance(doc, bytes) else doc).lower()
    if deacc:
        bare = (c for c in normalized("NFD", text) if unicodedata.category(c) != "Mn")
        text = normalized("NFC", "".join(bare))
    return [run for run in _LETTER_RUNS.findall(text) if min_len <= len(run) <= max_len and run[0] != "_"]
