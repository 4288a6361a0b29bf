"""Filling the cache of kernels, with a classifier of one word."""

import numpy as np

from embeddings.fasttext.lines import LINE_END
from embeddings.fasttext.scorer import TextScorer
from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextHead, FastTextSettings
from embeddings.io.vector_files.fasttext_classifier import ClassifierFile
from embeddings.kernels.fasttext.tokens import END_OF_LINE, hash_bytes


def compile_fasttext_kernels() -> None:
    """Every model takes the same ones."""
    settings = FastTextSettings._make([1] * len(FastTextSettings._fields))
    settings = settings._replace(loss=fasttext_bin.ONE_VS_ALL, model=fasttext_bin.SUPERVISED)
    head = FastTextHead(settings, [END_OF_LINE, b"label"], np.ones(2, np.int64), word_count=1, token_count=2)
    # A logit of 0 lies on a step of the sigmoid table, so the text is predicted in both ways.
    scorer = TextScorer(ClassifierFile(head, np.zeros((2, 1), np.float32), np.zeros((1, 1), np.float32)), "")
    scorer.predict_many([b""], LINE_END, 1, 0.0)
    scorer.ngram_rows(b"")
    hash_bytes(b"")
