"""What the kernels compute, in plain Python, and classifiers of any shape to try them on."""

import io

import numpy as np

from embeddings import fasttext
from embeddings.io.vector_files import fasttext_bin
from embeddings.io.vector_files.fasttext_bin import FastTextHead, FastTextSettings
from embeddings.io.vector_files.fasttext_classifier import ClassifierFile, write_classifier

WORDS = [
    b"</s>",
    *(b"w%d" % number for number in range(40)),
    "wörd".encode(),
    b"x" * 23,
    b"x" * 24,
    b"x" * 99,
]


def planted(size=8, labels=3, loss=fasttext_bin.SOFTMAX, ngrams=(0, 0, 1), bucket=97, words=WORDS, scale=1):
    """Random weights. `ngrams` is minn, maxn and wordNgrams."""
    (min_n, max_n, word_ngrams), random = ngrams, np.random.default_rng(size)
    settings = FastTextSettings(
        size, 5, 5, 1, 5, word_ngrams, loss, fasttext_bin.SUPERVISED, bucket, min_n, max_n, 100, 1e-4
    )
    entries = [*words, *(b"__label__%d" % label for label in range(labels))]
    head = FastTextHead(settings, entries, np.arange(len(entries), 0, -1), len(words), 1000)
    inputs = scale * random.standard_normal((len(words) + bucket, size), np.float32)
    return ClassifierFile(head, inputs, random.standard_normal((labels, size), np.float32))


def as_file(stored):
    write_classifier(out := io.BytesIO(), stored)
    return out.getvalue()


def loaded(stored):
    return fasttext.load_model(io.BytesIO(as_file(stored)))


def fnv(data):
    code = 2166136261
    for byte in data:
        code = (code ^ (byte - 256 * (byte > 127))) * 16777619 % 2**32
    return code


def text_rows(head, text):
    settings, tokens = head.settings, [*text.replace("\0", " ").encode().split(), b"</s>"]
    words = [token for token in tokens[: tokens.index(b"</s>") + 1] if not token.startswith(b"__label__")]
    rows = []
    for word in words:
        rows += [head.entries.index(word)] if word in head.entries else []
        whole = "" if word == b"</s>" else f"<{word.decode()}>"
        for first in range(len(whole)):
            for stop in range(first + max(1, settings.min_n), min(first + settings.max_n, len(whole)) + 1):
                if (first, stop) not in ((0, 1), (len(whole) - 1, len(whole))):
                    rows.append(head.word_count + fnv(whole[first:stop].encode()) % settings.bucket)
    signed = [(fnv(word) ^ 2**31) - 2**31 for word in words]
    for first, code in enumerate(signed):
        for following in signed[first + 1 : first + settings.word_ngrams]:
            code = (code * 116049371 + following) % 2**64
            rows.append(head.word_count + code % settings.bucket)
    return rows


def mean_row(stored, text):
    """In float32, one row after another."""
    rows = text_rows(stored.head, text)
    return np.cumsum(stored.inputs[rows], axis=0)[-1] * np.float32(1 / len(rows))


def probabilities(stored, text):
    """For softmax and one-vs-all."""
    logits = np.cumsum(stored.outputs * mean_row(stored, text), axis=1)[:, -1]
    if stored.head.settings.loss == fasttext_bin.SOFTMAX:
        powers = np.exp(logits - logits.max())
        return powers / powers.sum() + 1e-5
    steps = np.floor((logits + np.float32(8)) * 32) / 32 - 8
    return np.where(abs(logits) > 8, logits > 0, 1 / (1 + np.exp(-steps.clip(-8, 8)))) + 1e-5
