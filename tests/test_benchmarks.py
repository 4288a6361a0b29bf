"""The main benchmark and the generator still run. Nothing here looks at a time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from corpora import synthetic
from tests.topics import topic_documents


def test_the_throughput_benchmark_reports_both_contenders(tmp_path):
    pytest.importorskip("gensim")
    (tmp_path / "text").write_text("".join(" ".join(words) + "\n" for words in topic_documents()))
    command = [sys.executable, "-m", "benchmarks.throughput", tmp_path / "text", "--json", tmp_path / "out"]
    flags = ["--models=skipgram", "--pairs=1", "--seeds=0"]
    run = subprocess.run([*command, *flags], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0 and "we train faster by" in run.stdout, run.stderr
    results = json.loads((tmp_path / "out").read_text())["results"]["skipgram 100"]
    assert results["embeddings"]["timed"][0]["table_mb"] == results["gensim"]["timed"][0]["table_mb"] > 0


def test_the_synthetic_corpus_has_the_stated_shape():
    counts, lengths = synthetic.word_counts(), synthetic.document_lengths(np.random.default_rng(1))
    assert (len(counts), counts.sum(), counts.min()) == (750_000, 148_000_000, 1)
    assert (counts >= 5).sum() == pytest.approx(340_000, rel=0.01)
    assert (len(lengths), lengths.sum(), lengths.min()) == (513_000, 148_000_000, 0)
