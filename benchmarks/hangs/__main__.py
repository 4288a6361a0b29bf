"""python -m benchmarks.hangs: see docs/benchmarks/hangs.md. It needs a system that can fork."""

import argparse
import collections
import dataclasses
import functools
import importlib.util
import itertools
import random
import sys
import time

import embeddings
from benchmarks.hangs.cases import CASES, many_epochs
from benchmarks.hangs.cluster import CLUSTER_CASES
from benchmarks.hangs.kills import killed
from benchmarks.hangs.subjects import CLUSTER_MODELS, GENSIMS_MODELS, MODELS, make_subject, warm_up
from benchmarks.hangs.supervisor import FAILURES, OUTCOMES, Trial, supervise
from benchmarks.measure import report

_FULL = {"runs": 1000, "epochs": 10_000, "kills": 50, "cluster": 9, "gensim": 60}
_SHORT = {"runs": 140, "epochs": 640, "kills": 9, "cluster": 3, "gensim": 0}
_MOST_WORKERS = 32
_CLUSTER_SECONDS = 180  # more, since a trial waits idle while its cluster starts and works
_PEER = "gensim: "


def main(argv=None):
    arguments = _parse(argv)
    trials = _trials(arguments)
    warm_up()
    began, counts, notes = (
        time.monotonic(),
        collections.defaultdict(collections.Counter),
        collections.Counter(),
    )
    for trial, result in supervise(trials, arguments.parallel):
        case = trial.name.partition(",")[0]
        counts[case][result.outcome] += 1
        if result.outcome not in FAILURES:
            notes.update([f"{case} {result.note}"] if result.note else [])
        elif arguments.peer_stacks or not case.startswith(_PEER):
            print(f"{result.outcome.upper()}: {trial.name}\n{result.note}", file=sys.stderr, flush=True)

    cases = sorted(counts, key=lambda case: (case.startswith(_PEER), case))
    ours = sum((counts[case] for case in cases if not case.startswith(_PEER)), collections.Counter())
    rows = [[case, *(counts[case][outcome] for outcome in OUTCOMES)] for case in cases]
    rows.append(["all of ours", *(ours[outcome] for outcome in OUTCOMES)])
    report([["case", *OUTCOMES], *rows], {"outcomes": counts, "notes": notes}, arguments.json)
    for note, count in sorted(notes.items()):
        print(f"{count} {note}")
    print(f"{len(trials):,} processes in {time.monotonic() - began:.0f} s")
    return int(any(ours[outcome] for outcome in FAILURES))


def _parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.hangs",
        description="Train with seeded faults. Exits with 1 on a hang, a crash or a wrong count of ours.",
        epilog="All parts run in full, unless some are given counts above 0: then only those run.",
    )
    add = parser.add_argument
    add("--short", action="store_true", help="every case of ours, in about a minute")
    add("--runs", type=int, help="runs with faults")
    add("--epochs", type=int, help=f"epochs on a small corpus, shared among 1 to {_MOST_WORKERS} workers")
    add("--kills", type=int, help="runs that are killed and resumed")
    add("--cluster", type=int, metavar="RUNS", help="runs on Dask in which workers or the client are killed")
    add("--gensim", type=int, metavar="RUNS", help="runs of gensim, on the cases that apply to it")
    add("--case", choices=CASES, action="append", help="only this fault")
    add("--seed", type=int, default=0, help="the first run's; --seed N --runs 1 repeats run N")
    add("--deadline", type=float, default=15, help="seconds, not counting the wait for a processor")
    add("--parallel", type=int, default=4, help="processes at a time; many only sleep")
    add("--peer-stacks", action="store_true", help="print gensim's failures too")
    add("--json", metavar="PATH", help="write the results here")
    arguments = parser.parse_args(argv)
    given = {part: count for part in _FULL if (count := getattr(arguments, part)) is not None}
    defaults = _SHORT if arguments.short else dict.fromkeys(_FULL, 0) if any(given.values()) else _FULL
    vars(arguments).update(defaults | given)
    if arguments.parallel < 1 or arguments.deadline <= 0 or min((defaults | given).values()) < 0:
        parser.error("--parallel and --deadline must be above 0, and no count below it")
    for part, package in (("gensim", "gensim"), ("cluster", "distributed")):
        if getattr(arguments, part) and not importlib.util.find_spec(package):
            parser.error(f'{package} is not installed: run pip install ".[{package}]", or give --{part} 0')
    return arguments


def _trials(arguments):
    cases = {name: case for name, case in CASES.items() if name in (arguments.case or CASES)}
    ours = [(name, case.run, subject) for name, case in cases.items() for subject in case.subjects]
    on_dask = [(name, run, model) for model in CLUSTER_MODELS for name, run in CLUSTER_CASES.items()]
    trials = [
        dataclasses.replace(trial, deadline=trial.deadline + _CLUSTER_SECONDS)
        for trial in _seeded(on_dask, arguments.cluster, arguments)
    ]
    trials += _seeded(ours, arguments.runs, arguments)
    trials += _seeded([("killed", killed, model) for model in MODELS], arguments.kills, arguments)
    for workers, model in zip(range(1, _MOST_WORKERS + 1), itertools.cycle(MODELS)):
        if epochs := len(range(workers - 1, arguments.epochs, _MOST_WORKERS)):
            run = functools.partial(_run_epochs, model, arguments.seed + workers, workers, epochs)
            name = f"many-epochs, {model}, {workers} workers"
            trials.append(Trial(name, run, arguments.deadline + epochs / 10))
    if arguments.gensim:
        theirs = [
            (_PEER + n, run, model)
            for n, run, model in ours
            if cases[n].suits_gensim and model in GENSIMS_MODELS
        ]
        trials += _seeded(theirs, arguments.gensim, arguments, importlib.import_module("gensim.models"))
    return trials


def _seeded(choices, count, arguments, library=embeddings):
    """A run's case, subject and settings all follow from its seed."""
    trials = []
    for seed in range(arguments.seed, arguments.seed + count) if choices else ():
        name, case, subject = choices[seed % len(choices)]
        run = functools.partial(_run_case, case, subject, seed, library)
        trials.append(Trial(f"{name}, {subject}, seed {seed}", run, arguments.deadline))
    return trials


def _run_case(case, subject, seed, library, folder):
    generator = random.Random(seed)
    return case(make_subject(subject, generator, library), generator, folder)


def _run_epochs(model, seed, workers, epochs, folder):
    return many_epochs(make_subject(model, random.Random(seed)), workers, epochs)


if __name__ == "__main__":
    sys.exit(main())
