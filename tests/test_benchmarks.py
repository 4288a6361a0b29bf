"""The runner, the verdicts that CI relies on, and the generator. Nothing here looks at a time."""

import contextlib
import json
import re
import runpy
import shlex
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import conformance, measure
from corpora import synthetic
from tests.topics import topic_documents


def run(*arguments, **how):
    return subprocess.run(
        [sys.executable, *arguments], cwd=measure.ROOT, capture_output=True, text=True, **how
    )


def documented_commands():
    pages = "".join(page.read_text("utf-8") for page in (measure.ROOT / "docs" / "benchmarks").glob("*.md"))
    commands = re.findall(r"^python -m benchmarks\.(?!hangs)(.*)", pages, re.MULTILINE)
    return sorted({"machine", *(re.sub(r"[][]", "", command) for command in commands)})


@pytest.mark.parametrize("command", documented_commands())
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_a_documented_command_is_understood(command, monkeypatch):
    module, *arguments = shlex.split(command, comments=True)
    if module == "libraries":
        pytest.importorskip("networkx")
    monkeypatch.setattr(sys, "argv", [module, *arguments])
    monkeypatch.setattr(measure, "main", lambda *benchmarks: measure.parse_command_line(benchmarks))
    runpy.run_module(f"benchmarks.{module}", run_name="__main__")


def test_the_throughput_benchmark_reports_both_contenders(tmp_path):
    pytest.importorskip("gensim")
    (tmp_path / "text").write_text("".join(" ".join(words) + "\n" for words in topic_documents()))
    flags = ["--models=skipgram", "--pairs=1", "--json", tmp_path / "out"]
    done = run("-m", "benchmarks.training", "throughput", tmp_path / "text", *flags)
    assert done.returncode == 0 and "times as fast" in done.stdout, done.stderr
    ours, theirs = json.loads((tmp_path / "out").read_text())["results"]
    assert (ours["contender"], theirs["contender"]) == ("embeddings", "gensim")
    assert ours["tables MB"] == theirs["tables MB"] > 0


def test_a_benchmark_that_fails_still_reports_its_rows(monkeypatch, capsys):
    def benchmark(*, sizes: list[int] = ()):
        """Fails."""
        yield from ({"size": size, "share": 1 / size, "runs": [size]} for size in sizes)
        sys.exit("Short")

    monkeypatch.setattr(sys, "argv", ["benchmark", "--sizes", "3", "2000"])
    with pytest.raises(SystemExit, match="Short"):
        measure.main(benchmark)
    assert capsys.readouterr().out.split()[-6:] == ["size", "share", "3", "0.3333", "2,000", "0.0005"]


@pytest.mark.parametrize(
    ("passed", "others", "complaint"),
    [
        (99, {"test_vocab": "failed", "test_method_in_bulk": "skipped"}, None),
        (99, {"test_other": "failed"}, "no listed reason: word2vec.Test.test_other"),
        (99, {"test_other": "skipped"}, "no listed reason: word2vec.Test.test_other"),
        (9, {"test_vocab": "failed"}, "Too few"),
        (0, {"test_method_in_bulk": "skipped"}, "Too few"),
        (0, {}, "Too few"),
    ],
)
def test_conformance_needs_passes_and_a_reason_for_all_else(passed, others, complaint):
    recorder = conformance.Recorder([""], conformance.LEFT_OUT, conformance.DIFFERENCES)
    outcomes = {f"test_{number}": "passed" for number in range(passed)} | others
    recorder.outcomes = {f"word2vec.Test.{name}": outcome for name, outcome in outcomes.items()}
    with pytest.raises(SystemExit, match=complaint) if complaint else contextlib.nullcontext():
        list(conformance.judge(recorder, conformance.TARGET))


@pytest.mark.parametrize("failures", [3, 4])
def test_a_test_of_chance_has_to_pass_in_most_of_its_runs(failures):
    runs = []

    def test():
        runs.append(len(runs))
        assert len(runs) > failures

    with pytest.raises(AssertionError) if failures == 4 else contextlib.nullcontext():
        conformance.by_majority(test)()
    assert len(runs) == 7


@pytest.mark.exhaustive
def test_conformance_fails_if_a_class_breaks_one_of_gensims_tests():
    pytest.importorskip("gensim")
    code = "import embeddings, runpy; embeddings.KeyedVectors.rank = None; "
    code += "runpy.run_module('benchmarks.conformance', run_name='__main__')"
    done = run("-c", code, "--modules", "keyedvectors", timeout=120)
    assert done.returncode == 1 and "no listed reason: keyedvectors.TestKeyedVectors.test_rank" in done.stderr


def test_the_synthetic_corpus_has_the_stated_shape():
    counts, lengths = synthetic.word_counts(), synthetic.document_lengths(np.random.default_rng(1))
    assert (len(counts), counts.sum(), counts.min()) == (750_000, 148_000_000, 1)
    assert (counts >= 5).sum() == pytest.approx(340_000, rel=0.01)
    assert (len(lengths), lengths.sum(), lengths.min()) == (513_000, 148_000_000, 0)
