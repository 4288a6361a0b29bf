"""One small file for each layout that format version 2 added, with what it answered.

`python -m tests.released.format2` wrote tests/data/format2. It never replaces a file.
"""

import contextlib
import json
import pickle
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from embeddings import Corpus, FastText, Phrases, Pipeline, PositionalCBOW, Word2Vec, load
from embeddings.text import Whitespace
from tests.released.samples import TOKENS, answers

FOLDER = Path(__file__).parents[1] / "data" / "format2"
SMALL = {"vector_size": 7, "window": 2, "min_count": 1, "sample": 0, "epochs": 3, "workers": 1, "seed": 5}
SUBWORDS = SMALL | {"bucket": 40_000, "min_n": 4, "max_n": 4}
_PICKLED = ("seen-ngrams", "waiting-words", "int8", "seen-ngrams-int8")


def stoppable_run(folder, stop_at=None, **more):
    """Its first epoch stays the best."""

    def score(model):
        if len(model.history) == stop_at:
            raise InterruptedError
        return -len(model.history)

    return FastText(TOKENS, **SUBWORDS, validation=score, patience=9, checkpoint=folder, **more)


def _save_checkpoint(path):
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.suppress(InterruptedError):
            stoppable_run(folder, stop_at=2, checkpoint_every=1e-9)
        shutil.copy(Path(folder, "checkpoint.emb"), path)


def _save_long_history(path):
    with mock.patch("embeddings.models.state._LONGEST_HISTORY_IN_HEADER", 0):
        Word2Vec(TOKENS, **SMALL).save(path)


def _refusing_phrases():
    """They make a_b_c of `a_b c`, and not of `a b_c`."""
    texts = [["a_b", "c"]] * 9 + [["a", "x"], ["y", "b_c"]] * 50
    return Phrases(texts, min_count=1, threshold=0.3).freeze()


def _makers():
    plain, seen = Word2Vec(TOKENS, **SMALL).wv, FastText(TOKENS, **SUBWORDS)
    whole = FastText(TOKENS, **SMALL, bucket=30).wv
    phrased = Corpus.from_texts(
        ["a_b c a b_c"] * 9, pipeline=Pipeline([Whitespace()]), phrases=_refusing_phrases()
    )
    waiting = Word2Vec([*TOKENS, ["slow", "slow", 7]], **SMALL | {"min_count": 3}, max_waiting_words=9)
    return {
        "positional": PositionalCBOW(TOKENS, **SMALL).save,
        "row-rates": Word2Vec(TOKENS, **SMALL, row_rates=True).save,
        "long-history": _save_long_history,
        "waiting-words": waiting.save,
        "refusing-phrases": _refusing_phrases().save,
        "refusing-pipeline": Word2Vec(phrased, **SMALL).save,
        "seen-ngrams": seen.save,
        "seen-ngrams-vectors": seen.wv.save,
        "seen-ngrams-checkpoint": _save_checkpoint,
        "seen-ngrams-int8": lambda path: seen.wv.save(path, dtype="int8"),
        "subwords-float16": lambda path: whole.save(path, dtype="float16"),
        "int8": lambda path: plain.save(path, dtype="int8"),
        "float16": lambda path: plain.save(path, dtype="float16", limit=5),
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, save in _makers().items():
        if not (path := FOLDER / f"{name}.emb").exists():
            save(path)
            path.with_suffix(".json").write_text(json.dumps(answers(load(path))) + "\n", "utf-8")
            if name in _PICKLED:
                path.with_suffix(".pickle").write_bytes(pickle.dumps(load(path)))
