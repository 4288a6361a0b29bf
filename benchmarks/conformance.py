"""gensim's own tests, read in place from its installed wheel. The `test` extra has all that they need."""

import collections
import contextlib
import fnmatch
import functools
import importlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Literal
from unittest import mock

import embeddings
from benchmarks.measure import main

MODULES = ("word2vec", "doc2vec", "fasttext", "keyedvectors", "phrases")
TARGET, ACCELERATED_TARGET = 0.95, 0.97
OUTCOMES = ("passed", "failed", "skipped", "left out")

# Each of these lists has the patterns of tests' names, by reason.
LEFT_OUT = {
    "It tests gensim's private functions or its Cython modules, and none of our code.": [
        "word2vec.*.test_cython_line_sentence_works_with_filename",
        "doc2vec.*.test_get_offsets_and_start_doctags*",
        "doc2vec.*.test_cython_linesentence_readline_after_getting_offsets",
        "fasttext.FTHashFunctionsTest.*",
        "fasttext.NgramsTest.*",
        "fasttext.UnicodeVocabTest.*",
        "fasttext.TestFromfile.*",
        "fasttext.UnpackTest.*",
        "keyedvectors.LoadWord2VecFormatTest.*",
        "phrases.TestPhraseAnalysis.*",
    ],
    "It runs a script of gensim's in another process, which has gensim's classes.": [
        "word2vec.TestWord2VecScripts.*",
    ],
    "It looks for the exact words of a line in gensim's log.": [
        "*.test_build_vocab_warning",
        "*.test_train_warning",
        "word2vec.*.test_train_hs_and_neg",
    ],
    "It gives load() a pickle, which only from_gensim() opens, since a pickle can run code.": [
        "word2vec.*.test_persistence_backwards_compatible",
        "word2vec.*.test_load_old_model*",
        "fasttext.*.test_compatibility_true",
        "keyedvectors.Gensim320Test.test",
        "phrases.*.test_save_load_string_scoring",
        "phrases.*.test_save_load_no_scoring",
        "phrases.*.test_save_load_no_common_terms",
        "phrases.*.test_compatibility",
    ],
}

# These are run, and count as failures.
DIFFERENCES = {
    "It expects an AttributeError for a file of the wrong kind; ours is a ValueError that names the kind.": [
        "word2vec.*.test_persistence_word2vec_format_combination_with_standard_persistence",
    ],
    "It expects three words under max_vocab_size=2; here the limit holds.": ["word2vec.*.test_prune_vocab"],
    "It expects train() to refuse a call without epochs or a total; here both are optional.": [
        "word2vec.*.test_train_with_explicit_param",
    ],
    "It reads a word's Huffman code, which is not an attribute of the words here.": ["word2vec.*.test_vocab"],
    "It builds a vocabulary in which no word reaches min_count, which is an error here.": [
        "doc2vec.*.test_mixed_tag_types",
    ],
    "It infers with a model that was never trained, which is an error here.": [
        "doc2vec.*.test_similarity_unseen_docs",
    ],
    "It expects the byte counts of gensim's own data structures.": ["fasttext.*.test_estimate_memory"],
}

SKIPPED = {
    "gensim runs it only now and then.": ["word2vec.*.test_method_in_bulk"],
    "It is for Windows, or for other systems alone.": ["doc2vec.*.test_get_offsets_and_start_doctags*"],
    "It needs fasttext on the path.": [
        "fasttext.SaveFacebookByteIdentityTest.*",
        "fasttext.SaveFacebookFormatReadingTest.*",
    ],
}

# Its threads race, and gensim itself fails about one run in twelve. So the majority of several runs decides.
BY_CHANCE, RUNS = "word2vec.TestWord2VecModel.test_parallel", 7


def conformance(
    *,
    accelerated=False,
    modules: list[Literal[*MODULES]] = (),
    only: list[str] = ("",),
    traceback: Literal["line", "short", "long"] = "line",
):
    """gensim's own tests, with our classes in place of its own.

    With --accelerated the classes stay gensim's, under accelerate_gensim(), and no test of its three models
    is left out or may fail. --only runs the tests whose names hold one of these texts.

    It fails if a test fails or is skipped without a listed reason, or if too few pass.
    """
    if accelerated:
        embeddings.accelerate_gensim()
        recorder, modules, target = Recorder(only, {}, {}), modules or MODULES[:3], ACCELERATED_TARGET
    else:
        replace_gensims_classes()
        recorder, modules, target = Recorder(only, LEFT_OUT, DIFFERENCES), modules or MODULES, TARGET
    folder = Path(importlib.import_module("gensim").__file__).parent / "test"
    run_tests([folder / f"test_{module}.py" for module in modules], recorder, traceback)
    yield from judge(recorder, target)
    found = {name.split(".")[0] for name in recorder.names.values()}
    if not any(only) and (empty := set(modules) - found):
        sys.exit(f"No test was found in {', '.join(sorted(empty))}.")


def replace_gensims_classes():
    names = {*embeddings.__all__, "FastTextKeyedVectors"} - {"load"}
    for place in ("gensim.models", "gensim.utils", *(f"gensim.models.{module}" for module in MODULES)):
        module = importlib.import_module(place)
        vars(module).update({name: getattr(embeddings, name) for name in names if hasattr(module, name)})


def run_tests(files, recorder, traceback):
    import pytest

    options = ["-q", f"--tb={traceback}", "--disable-warnings", "-rN", "--show-capture=no", "--timeout=600"]
    # pytest would take its settings from whichever project lies above gensim's folder.
    options += ["-c", os.devnull, "--rootdir", str(files[0].parent), "-p", "no:cacheprovider"]
    with (
        tempfile.TemporaryDirectory() as scratch,  # the tests leave their files behind
        contextlib.chdir(scratch),
        mock.patch.object(tempfile, "tempdir", scratch),
        mock.patch.dict(os.environ, PYTEST_ADDOPTS=""),
    ):
        status = pytest.main([*options, *map(str, files)], [recorder])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit("gensim's tests could not be run, or none matched. They need the `test` extra.")


def by_majority(test):
    @functools.wraps(test)
    def repeated():
        failures = []
        for _ in range(RUNS):
            try:
                test()
            except AssertionError as failure:
                failures.append(failure)
        if len(failures) > RUNS // 2:
            raise failures[0]

    return repeated


class Recorder:
    """A pytest plugin. A test is named as in word2vec.TestWMD.test_symmetry."""

    def __init__(self, patterns, left_out, differences):
        self.patterns, self.reasons = (
            patterns,
            {"left out": left_out, "failed": differences, "skipped": SKIPPED},
        )
        self.names, self.outcomes, self.declined = {}, {}, {}

    def reason_for(self, name, outcome):
        for reason, patterns in self.reasons.get(outcome, {}).items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
                return reason
        return None

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.cls and item.cls.__module__ != item.module.__name__:
                continue  # test_fasttext imports a class of test_word2vec, which would count twice
            parts = item.path.stem.removeprefix("test_"), item.cls and item.cls.__name__, item.name
            name = ".".join(filter(None, parts))
            if not any(pattern in name for pattern in self.patterns):
                continue
            if name == BY_CHANCE:
                item.obj = by_majority(item.obj)
            if self.reason_for(name, "left out"):
                self.outcomes[name] = "left out"
            else:
                self.names[item.nodeid], self.outcomes[name] = name, "skipped"  # until it has run
        items[:] = [item for item in items if item.nodeid in self.names]

    def pytest_runtest_logreport(self, report):
        name = self.names[report.nodeid]
        if self.outcomes[name] != "failed" and (report.failed or report.when == "call"):
            self.outcomes[name] = report.outcome

    def pytest_warning_recorded(self, warning_message, nodeid):
        if str(warning_message.message).startswith("gensim itself does"):
            self.declined[self.names[nodeid]] = str(warning_message.message)


def judge(recorder, target):
    by_reason, counts = collections.defaultdict(list), collections.defaultdict(collections.Counter)
    unexplained = []
    for name, outcome in recorder.outcomes.items():
        counts[name.split(".")[0]][outcome] += 1
        if outcome != "passed":
            reason = recorder.reason_for(name, outcome)
            by_reason[f"{outcome}: {reason or 'NO REASON IS LISTED.'}"].append(name)
            unexplained += [] if reason else [name]
    yield from (f"{name}: {warning}" for name, warning in recorder.declined.items())
    yield from ("\n    ".join([f"{len(names)} {why}", *names]) for why, names in sorted(by_reason.items()))
    total = counts["all"] = sum(counts.values(), collections.Counter())
    for module, found in counts.items():
        yield {"module": module} | {outcome: found[outcome] for outcome in OUTCOMES}
    share = total["passed"] / (total["passed"] + total["failed"] or 1)
    yield f"{share:.1%} of the tests that ran passed; the target is {target:.0%}."
    if unexplained:
        sys.exit(f"Failed or skipped, with no listed reason: {', '.join(unexplained)}")
    if share < target:
        sys.exit("Too few tests passed.")


if __name__ == "__main__":
    main(conformance)
