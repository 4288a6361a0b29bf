"""For those who have hardware that the docs do not cover."""

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from llvmlite import binding

from benchmarks import scoring
from benchmarks.contenders import OURS, new_model, train, word_scores
from benchmarks.measure import CORES, ROOT, as_table, main, median
from benchmarks.training.threads import LANES, THREAD_COUNTS, time_epochs
from corpora import synthetic
from embeddings import Corpus

_MODELS = ("skipgram", "cbow")
_WORDS = min(24_000_000, 1_500_000 * CORES)
_DEVICE_TESTS = ["tests/scoring", "tests/dense"]
_HAS_GENSIM = importlib.util.find_spec("gensim") is not None


def write_corpora(folder, words):
    synthetic.write(Path(folder, "made-up.txt"), words / synthetic.WORDS, pretokenized=True)
    lines = (" ".join(tokens) + "\n" for tokens in Corpus(ROOT / "corpora" / "sotu.jsonl.xz"))
    Path(folder, "speeches.txt").write_text("".join(lines), "utf-8")
    return []


def speed(folder, name, size, counts):
    measured = time_epochs(name, f"{folder}/made-up.txt", size, counts, 3)["epochs"]
    speeds = {count: median(epochs, "words_per_second") / 1e6 for count, epochs in measured.items()}
    return [
        {"what": f"speed, {name}, size {size}, {LANES} lanes", "threads": count, "M words/s": speeds[count]}
        | ({"times one thread": speeds[count] / speeds[1]} if 1 in speeds else {})
        for count in counts
    ]


def peers_speed(folder, name, threads):
    run = train("gensim", name, f"{folder}/made-up.txt", {"epochs": 1, "workers": threads})
    what = f"speed, {name}, size 100, gensim"
    return [{"what": what, "threads": threads, "M words/s": run["words_per_second"] / 1e6}]


def quality(folder, name, counts):
    rows = []
    for count in counts:
        model = new_model(OURS, name, corpus_file=f"{folder}/speeches.txt", workers=count)
        row = {"what": f"quality, {name}, {LANES} lanes", "threads": count, "loss": model.history[-1]["loss"]}
        rows.append(row | (word_scores(model.wv) if _HAS_GENSIM else {}))
    return rows


def device_tests(gpus):
    chosen = " or ".join(gpu.split(":")[0] for gpu in gpus)
    command = [sys.executable, "-m", "pytest", "-q", *_DEVICE_TESTS, "-k", chosen]
    run = subprocess.run(command, capture_output=True, text=True)
    print(run.stdout if run.returncode else "", run.stderr, file=sys.stderr)
    result = (run.stdout or run.stderr).splitlines()[-1]
    return [{"what": f"device tests, {', '.join(gpus)}", "result": result}]


def scoring_speed(folder, job, devices):
    model = new_model(OURS, "cbow", corpus_file=f"{folder}/made-up.txt", epochs=1)
    model.wv.save(path := Path(folder, "vectors.emb"))
    rows = scoring.compare(job, scoring.Options(path, queries=4000, peer_stride=100), devices, repeats=1)
    return [{"what": f"{job}, {row[job]}", "result": f"{row['seconds'].median:.3f} s"} for row in rows]


def plan(folder, words):
    """Each step's function, arguments and environment, with those that matter most first."""
    few = sorted({1, THREAD_COUNTS[len(THREAD_COUNTS) // 2], CORES})
    gpus = [device for device in scoring.devices_present() if not device.endswith("cpu")]
    yield write_corpora, [folder, words], {}
    yield from ((speed, [folder, name, 100, THREAD_COUNTS], {}) for name in _MODELS)
    yield from ((quality, [folder, name, few], {}) for name in _MODELS)
    if gpus:
        yield device_tests, [gpus], {}
        yield from ((scoring_speed, [folder, job, ["cpu", *gpus]], {}) for job in scoring.JOBS)
    if LANES == 16:
        narrow = {
            "NUMBA_CPU_FEATURES": binding.get_host_cpu_features().flatten().replace("+avx512", "-avx512")
        }
        yield from ((speed, [folder, name, 100, sorted({1, CORES})], narrow) for name in _MODELS)
    yield from ((speed, [folder, name, 300, [CORES]], {}) for name in _MODELS)
    yield from ((peers_speed, [folder, name, CORES], {}) for name in _MODELS if _HAS_GENSIM)


def run_step(step, arguments, environment, seconds):
    """In a process of its own, so that neither a failure nor the time limit loses the other rows."""
    what = ", ".join([step.__name__.replace("_", " "), *map(str, arguments[1:])])
    if seconds < 1:
        return [{"what": what, "result": "no time was left"}]
    print(what, file=sys.stderr)
    code = f"import json, benchmarks.machine as m; print(json.dumps(m.{step.__name__}(*{arguments!r})))"
    how = {"cwd": ROOT, "env": os.environ | environment, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", code], **how) as process:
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
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def machine(*, seconds=460.0, words=_WORDS):
    """One table for this machine, in Markdown, from no outside data and within eight minutes.

    Speed is measured on made-up text, and quality on the shipped speeches, from one thread to all cores. A
    processor with 16 lanes is also run with 8. A GPU takes the device tests and the scoring benchmark. The
    peer and the analogy and WordSim scores need gensim, and the device tests need pytest. Steps that do not
    fit into --seconds are marked so.
    """
    end = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for step in plan(folder, words) for row in run_step(*step, end - time.monotonic())]
    yield f"Speed is on {words:,} words.\n\n{markdown(rows)}"
    sys.exit(any("failed" in row.get("result", "") for row in rows))


if __name__ == "__main__":
    main(machine)
