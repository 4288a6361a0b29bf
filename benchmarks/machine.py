"""One table for this machine, in Markdown, from no outside data and within eight minutes.

    python -m benchmarks.machine

Speed is measured on made-up text, and quality on the shipped speeches, from one thread to all cores. A
processor with 16 lanes is also run with 8. A GPU takes the device tests and the scoring benchmark. The peer
and the analogy and WordSim scores need gensim, and the device tests need pytest.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from llvmlite import binding

from benchmarks import contenders, scaling
from benchmarks.measure import as_table, report
from corpora import synthetic
from embeddings import Corpus
from embeddings._system import usable_cores
from embeddings.kernels.simd import LANES
from embeddings.scoring.devices.choosing import list_devices

ROOT = Path(__file__).parents[1]
_MODELS = ("skipgram", "cbow")
_WORDS_A_CORE, _MOST_WORDS = 1_500_000, 24_000_000
_DEVICE_TESTS = ["tests/scoring", "tests/dense"]
_HAS_GENSIM = importlib.util.find_spec("gensim") is not None


def write_corpora(folder, words):
    synthetic.write(Path(folder, "made-up.txt"), words / synthetic.WORDS, pretokenized=True)
    lines = (" ".join(tokens) + "\n" for tokens in Corpus(ROOT / "corpora" / "sotu.jsonl.xz"))
    Path(folder, "speeches.txt").write_text("".join(lines), "utf-8")
    return []


def speed(folder, name, size, counts):
    measured = scaling.time_epochs(name, f"{folder}/made-up.txt", size, counts, 3)["words_per_second"]
    medians = {count: statistics.median(speeds) for count, speeds in measured.items()}
    return [
        {"what": f"speed, {name}, size {size}, {LANES} lanes", "threads": count}
        | {"M words/s": f"{median / 1e6:.2f}"}
        | ({"times one thread": f"{median / medians[1]:.2f}"} if 1 in medians else {})
        for count, median in medians.items()
    ]


def peers_speed(folder, name, threads):
    run = contenders.train("gensim", name, f"{folder}/made-up.txt", {"epochs": 1, "workers": threads})
    what = f"speed, {name}, size 100, gensim"
    return [{"what": what, "threads": threads, "M words/s": f"{run['words_per_second'] / 1e6:.2f}"}]


def quality(folder, name, counts):
    rows = []
    for count in counts:
        model = contenders.new_model(
            contenders.OURS, name, corpus_file=f"{folder}/speeches.txt", workers=count
        )
        scores = {"loss": model.history[-1]["loss"]} | (
            contenders.word_scores(model.wv) if _HAS_GENSIM else {}
        )
        row = {"what": f"quality, {name}, {LANES} lanes", "threads": count}
        rows.append(row | {measure: f"{score:.3f}" for measure, score in scores.items()})
    return rows


def device_tests(gpus):
    chosen = " or ".join(gpu.split(":")[0] for gpu in gpus)
    command = [sys.executable, "-m", "pytest", "-q", *_DEVICE_TESTS, "-k", chosen]
    run = subprocess.run(command, capture_output=True, text=True)
    print(run.stdout if run.returncode else "", run.stderr, file=sys.stderr)
    result = (run.stdout or run.stderr).splitlines()[-1]
    return [{"what": f"device tests, {', '.join(gpus)}", "result": result}]


def scoring(folder, job, devices):
    model = contenders.new_model(contenders.OURS, "cbow", corpus_file=f"{folder}/made-up.txt", epochs=1)
    model.wv.save(f"{folder}/vectors.emb")
    command = [sys.executable, "-m", "benchmarks.scoring", f"{folder}/vectors.emb", "--jobs", job]
    flags = ["--repeats=1", "--queries=4000", "--peer-stride=100", f"--json={folder}/scoring.json"]
    subprocess.run([*command, *flags, "--devices", *devices], check=True, stdout=sys.stderr)
    return [
        {"what": f"{job}, {record['contender']}", "result": f"{record['seconds']['median']:.3f} s"}
        for record in json.loads(Path(folder, "scoring.json").read_text())["results"]
    ]


STEPS = {step.__name__: step for step in (write_corpora, speed, peers_speed, quality, device_tests, scoring)}


def plan(folder, words):
    """Each step's function, arguments and environment, with those that matter most first."""
    cores = usable_cores()
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    few = sorted({1, counts[len(counts) // 2], cores})
    gpus = [device["name"] for device in list_devices() if not device["name"].endswith("cpu")]
    yield write_corpora, [folder, words], {}
    yield from ((speed, [folder, name, 100, counts], {}) for name in _MODELS)
    yield from ((quality, [folder, name, few], {}) for name in _MODELS)
    if gpus:
        yield device_tests, [gpus], {}
        yield from ((scoring, [folder, job, ["cpu", *gpus]], {}) for job in ("search", "subsets", "predict"))
    if LANES == 16:
        narrow = {
            "NUMBA_CPU_FEATURES": binding.get_host_cpu_features().flatten().replace("+avx512", "-avx512")
        }
        yield from ((speed, [folder, name, 100, sorted({1, cores})], narrow) for name in _MODELS)
    yield from ((speed, [folder, name, 300, [cores]], {}) for name in _MODELS)
    yield from ((peers_speed, [folder, name, cores], {}) for name in _MODELS if _HAS_GENSIM)


def run_step(step, arguments, environment, seconds):
    """In a process of its own, so that neither a failure nor the time limit loses the other rows."""
    what = ", ".join([step.__name__.replace("_", " "), *map(str, arguments[1:])])
    if seconds < 1:
        return [{"what": what, "result": "no time was left"}]
    print(what, file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.machine", "--step", json.dumps([step.__name__, arguments])]
    how = {"cwd": ROOT, "env": os.environ | environment, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, **how) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            return [{"what": what, "result": "no time was left"}]
        finally:
            with contextlib.suppress(ProcessLookupError):  # with any processes that it started
                os.killpg(process.pid, signal.SIGKILL)
    return [{"what": what, "result": "failed"}] if process.returncode else json.loads(output.splitlines()[-1])


def markdown(rows):
    header, *body = as_table(rows)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *body])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=460, help="steps that do not fit are marked so")
    parser.add_argument("--words", type=int, default=min(_MOST_WORDS, _WORDS_A_CORE * usable_cores()))
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        name, arguments = json.loads(options.step)
        return print(json.dumps(STEPS[name](*arguments)))
    end = time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row for step in plan(folder, options.words) for row in run_step(*step, end - time.monotonic())
        ]
    report([], None, None)  # names the machine
    print(f"Speed is on {options.words:,} words.\n\n{markdown(rows)}")
    sys.exit(any("failed" in row.get("result", "") for row in rows))


if __name__ == "__main__":
    main()
