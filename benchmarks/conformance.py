"""gensim's own tests, with our classes in place of its own: python -m benchmarks.conformance

The tests are read in place from gensim's installed wheel. They need pytest and testfixtures.
"""

import argparse
import collections
import contextlib
import fnmatch
import importlib
import sys
import tempfile
from pathlib import Path

import embeddings
from benchmarks.conformance_reasons import DIFFERENCES, LEFT_OUT
from benchmarks.measure import report
from embeddings.vectors.subwords import FastTextKeyedVectors

MODULES = ("word2vec", "doc2vec", "fasttext", "keyedvectors", "phrases")
TARGET = 0.95
OUTCOMES = ("passed", "failed", "skipped", "left out")


def replace_gensims_classes():
    ours = {name: getattr(embeddings, name) for name in embeddings.__all__ if name != "load"}
    ours["FastTextKeyedVectors"] = FastTextKeyedVectors
    for name in ("gensim.models", "gensim.utils", *(f"gensim.models.{module}" for module in MODULES)):
        module = importlib.import_module(name)
        vars(module).update({name: value for name, value in ours.items() if hasattr(module, name)})


def reason_for(test, reasons):
    matching = (reason for reason, names in reasons.items() if any(fnmatch.fnmatch(test, n) for n in names))
    return next(matching, None)


class Recorder:
    """A pytest plugin. A test is named as in word2vec.TestWMD.test_symmetry."""

    def __init__(self, patterns):
        self.patterns, self.names, self.results = patterns, {}, {}

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.cls and item.cls.__module__ != item.module.__name__:
                continue  # test_fasttext imports a class of test_word2vec, which would count twice
            parts = item.path.stem.removeprefix("test_"), item.cls and item.cls.__name__, item.name
            name = ".".join(filter(None, parts))
            if not any(pattern in name for pattern in self.patterns):
                continue
            if reason := reason_for(name, LEFT_OUT):
                self.results[name] = {"outcome": "left out", "reason": reason}
            else:
                self.names[item.nodeid] = name
        items[:] = [item for item in items if item.nodeid in self.names]

    def pytest_runtest_logreport(self, report):
        name = self.names[report.nodeid]
        if report.failed:
            error = report.longreprtext.strip().splitlines()[-1]
            self.results[name] = {"outcome": "failed", "reason": reason_for(name, DIFFERENCES) or error}
        elif report.skipped:
            self.results[name] = {"outcome": "skipped", "reason": report.longrepr[-1]}
        elif report.when == "call":
            self.results[name] = {"outcome": "passed", "reason": None}


def run(modules, patterns, traceback):
    import gensim
    import pytest

    replace_gensims_classes()
    recorder, folder = Recorder(patterns), Path(gensim.__file__).parent / "test"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        tempfile.tempdir = scratch  # the tests leave their files behind
        options = ["-q", f"--tb={traceback}", "--disable-warnings", "-rN", "-p", "no:cacheprovider"]
        options += ["--show-capture=no", "--rootdir", str(folder)]
        status = pytest.main([*options, *(str(folder / f"test_{name}.py") for name in modules)], [recorder])
    tempfile.tempdir = None
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit("gensim's tests could not be run, or none matched. They need pytest and testfixtures.")
    return recorder.results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", nargs="+", choices=MODULES, default=MODULES)
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="tests whose names hold this")
    parser.add_argument("--traceback", default="line", choices=["line", "short", "long"])
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    results = run(arguments.modules, arguments.only, arguments.traceback)

    by_reason = collections.defaultdict(list)
    for name, result in results.items():
        if result["outcome"] != "passed":
            by_reason[result["outcome"], result["reason"]].append(name)
    for (outcome, reason), names in sorted(by_reason.items()):
        print(f"\n{len(names)} {outcome}: {reason}", *names, sep="\n    ")
    counts = {
        module: collections.Counter(r["outcome"] for name, r in results.items() if name.startswith(module))
        for module in arguments.modules
    }
    total = counts["all"] = sum(counts.values(), collections.Counter())
    share = total["passed"] / (total["passed"] + total["failed"] or 1)
    print(f"\n{share:.1%} of the tests that ran passed; the target is {TARGET:.0%}.")
    rows = [(module, *(found[outcome] for outcome in OUTCOMES)) for module, found in counts.items()]
    report([("module", *OUTCOMES), *rows], results, arguments.json)
    sys.exit(share < TARGET)


if __name__ == "__main__":
    main()
