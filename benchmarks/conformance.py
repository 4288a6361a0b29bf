"""gensim's own tests, with our classes in place of its own: python -m benchmarks.conformance

With --accelerated the classes stay gensim's, under accelerate_gensim(), and no test of its three models is
left out. The tests are read in place from gensim's installed wheel. They need pytest and testfixtures.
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
from benchmarks.conformance_reasons import ACCELERATED, DIFFERENCES, LEFT_OUT
from benchmarks.measure import report
from embeddings.vectors.subwords import FastTextKeyedVectors

MODULES = ("word2vec", "doc2vec", "fasttext", "keyedvectors", "phrases")
TARGET, ACCELERATED_TARGET = 0.95, 0.97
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

    def __init__(self, patterns, left_out, differences):
        self.patterns, self.names, self.results = patterns, {}, {}
        self.left_out, self.differences, self.declined = left_out, differences, {}

    def pytest_warning_recorded(self, warning_message, nodeid):
        if str(warning_message.message).startswith("gensim itself does"):
            self.declined[self.names[nodeid]] = str(warning_message.message)

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.cls and item.cls.__module__ != item.module.__name__:
                continue  # test_fasttext imports a class of test_word2vec, which would count twice
            parts = item.path.stem.removeprefix("test_"), item.cls and item.cls.__name__, item.name
            name = ".".join(filter(None, parts))
            if not any(pattern in name for pattern in self.patterns):
                continue
            if reason := reason_for(name, self.left_out):
                self.results[name] = {"outcome": "left out", "reason": reason}
            else:
                self.names[item.nodeid] = name
        items[:] = [item for item in items if item.nodeid in self.names]

    def pytest_runtest_logreport(self, report):
        name = self.names[report.nodeid]
        if report.failed:
            error = report.longreprtext.strip().splitlines()[-1]
            self.results[name] = {"outcome": "failed", "reason": reason_for(name, self.differences) or error}
        elif report.skipped:
            self.results[name] = {"outcome": "skipped", "reason": report.longrepr[-1]}
        elif report.when == "call":
            self.results[name] = {"outcome": "passed", "reason": None}


def run(modules, patterns, traceback, accelerated=False):
    import gensim
    import pytest

    if accelerated:
        embeddings.accelerate_gensim()
        recorder = Recorder(patterns, {}, ACCELERATED)
    else:
        replace_gensims_classes()
        recorder = Recorder(patterns, LEFT_OUT, DIFFERENCES)
    folder = Path(gensim.__file__).parent / "test"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        tempfile.tempdir = scratch  # the tests leave their files behind
        options = ["-q", f"--tb={traceback}", "--disable-warnings", "-rN", "-p", "no:cacheprovider"]
        options += ["--show-capture=no", "--rootdir", str(folder)]
        status = pytest.main([*options, *(str(folder / f"test_{name}.py") for name in modules)], [recorder])
    tempfile.tempdir = None
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit("gensim's tests could not be run, or none matched. They need pytest and testfixtures.")
    for name, reason in recorder.declined.items():
        print(f"{name}: {reason}")
    return recorder.results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", nargs="+", choices=MODULES)
    parser.add_argument("--accelerated", action="store_true")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="tests whose names hold this")
    parser.add_argument("--traceback", default="line", choices=["line", "short", "long"])
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    modules, target = (MODULES[:3], ACCELERATED_TARGET) if arguments.accelerated else (MODULES, TARGET)
    modules = arguments.modules or modules
    results = run(modules, arguments.only, arguments.traceback, arguments.accelerated)

    by_reason = collections.defaultdict(list)
    for name, result in results.items():
        if result["outcome"] != "passed":
            by_reason[result["outcome"], result["reason"]].append(name)
    for (outcome, reason), names in sorted(by_reason.items()):
        print(f"\n{len(names)} {outcome}: {reason}", *names, sep="\n    ")
    counts = {
        module: collections.Counter(r["outcome"] for name, r in results.items() if name.startswith(module))
        for module in modules
    }
    total = counts["all"] = sum(counts.values(), collections.Counter())
    share = total["passed"] / (total["passed"] + total["failed"] or 1)
    print(f"\n{share:.1%} of the tests that ran passed; the target is {target:.0%}.")
    rows = [(module, *(found[outcome] for outcome in OUTCOMES)) for module, found in counts.items()]
    report([("module", *OUTCOMES), *rows], results, arguments.json)
    sys.exit(share < target)


if __name__ == "__main__":
    main()
