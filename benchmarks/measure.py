"""The runner: a command line for each benchmark, a process for each contender, and the report.

A benchmark is a generator function. Its docstring is its help, and its parameters are its arguments, of which
the keyword-only ones are flags. It yields a dict for each row of a table, or a string for a paragraph, and
fails by sys.exit().
"""

import argparse
import dataclasses
import inspect
import itertools
import json
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import threading
import time
import typing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from embeddings._system import usable_cores

ROOT = Path(__file__).parents[1]
CORES = usable_cores()


def main(*benchmarks):
    """Run a lone benchmark, or the one of several that the command line names."""
    arguments = parse_command_line(benchmarks)
    benchmark, json_path, output = arguments.pop("benchmark"), arguments.pop("json"), []
    try:
        for row in benchmark(**arguments):
            output.append(row)
    finally:  # a failure or Ctrl-C loses no row that was measured
        if output:
            report([], [row for row in output if isinstance(row, dict)], json_path)
            _print_output(output)


def parse_command_line(benchmarks):
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(required=True) if len(benchmarks) > 1 else None
    for benchmark in benchmarks:
        name, summary = benchmark.__name__.replace("_", "-"), benchmark.__doc__.splitlines()[0]
        _add_arguments(commands.add_parser(name, help=summary) if commands else parser, benchmark)
    return vars(parser.parse_args())


def _add_arguments(parser, benchmark):
    """A parameter's type is its annotation, which may be a list or a Literal, or else that of its default."""
    parser.description = inspect.getdoc(benchmark)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    for name, parameter in inspect.signature(benchmark).parameters.items():
        kind, options = benchmark.__annotations__.get(name, type(parameter.default)), {}
        has_default = parameter.default is not parameter.empty
        if has_default:
            options = {"default": parameter.default, "help": parameter.default and "default: %(default)s"}
        if typing.get_origin(kind) is list:
            options["nargs"], kind = "*" if has_default else "+", typing.get_args(kind)[0]
        if typing.get_origin(kind) is typing.Literal:
            options["choices"] = typing.get_args(kind)
        elif kind is bool:
            options["action"] = argparse.BooleanOptionalAction
        else:
            options["type"] = kind
        is_flag = parameter.kind is parameter.KEYWORD_ONLY
        parser.add_argument("--" + name.replace("_", "-") if is_flag else name, **options)
    parser.add_argument("--json", metavar="FILE", help="write all results here")
    parser.set_defaults(benchmark=benchmark)


def timed(function, *args, **kwargs):
    """The seconds that a call takes, and its result."""
    began = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - began, result


def in_turn(rounds, contenders):
    """Call a dict's functions once each a round, so that a slow spell of the machine falls on all alike."""
    runs = {name: [] for name in contenders}
    for _, name in itertools.product(range(rounds), contenders):
        runs[name].append(contenders[name]())
    return runs


def isolated(function, *args, **kwargs):
    """Call a module-level function in a new process. Its dict comes back with the peak memory added."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these would slow a peer's BLAS
        os.environ.pop(name, None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, args, kwargs).result()


def _with_memory(function, args, kwargs):
    """peak_mb is all resident memory; peak_private_mb, sampled and on Linux only, leaves out mapped files."""
    private = [0.0]

    def sample():
        while True:
            private[0] = max(private[0], status_mb("RssAnon"))
            time.sleep(0.05)

    threading.Thread(target=sample, daemon=True).start()
    result = function(*args, **kwargs)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = status_mb("VmHWM") or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return {"peak_mb": peak, "peak_private_mb": max(private[0], status_mb("RssAnon")) or None, **result}


def status_mb(name, process="self"):
    return int(_proc_field(f"{process}/status", name, "0").split()[0]) * 1024 / 1e6


def _proc_field(file, name, default):
    path = Path("/proc", file)
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.split(":", 1)[1].strip() for line in lines if line.startswith(name)), default)


class Kept:
    """Slow results, which are measured once. With a path, a JSON file keeps them for later runs."""

    def __init__(self, path):
        self.path, self.results = path, json.loads(path.read_text()) if path and path.exists() else {}

    def get(self, key, measure, *args):
        if key not in self.results:
            self.results[key] = measure(*args)
            if self.path:
                self.path.write_text(json.dumps(self.results, indent=0))
        return self.results[key]


@dataclasses.dataclass
class Spread:
    median: float
    min: float
    max: float

    def __str__(self):
        return f"{_cell(self.median)} ({_cell(self.min)} to {_cell(self.max)})"


def spread(values):
    values = list(values)
    return Spread(statistics.median(values), min(values), max(values))


def median(runs, key):
    return statistics.median(run[key] for run in runs)


def mean(runs, key):
    return statistics.mean(run[key] for run in runs)


def ratio(runs, others, key):
    """Each run's figure over that of the other contender's run in the same round."""
    return spread(run[key] / other[key] for run, other in zip(runs, others, strict=True))


def as_table(rows):
    """A header and cells. A cell that a row lacks is blank. Lists and dicts are for the JSON file alone."""
    shown = (name for row in rows for name, value in row.items() if not isinstance(value, list | dict))
    columns = list(dict.fromkeys(shown))
    return [columns, *([_cell(row.get(column, "")) for column in columns] for row in rows)]


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def report(table, results, json_path):
    """Print the hardware and a table, and write the hardware and the results as JSON if a path is given."""
    processor = _proc_field("cpuinfo", "model name", platform.machine())
    # Virtual machines give one name to processors of many generations, and our lead depends on this.
    if "avx512f" in _proc_field("cpuinfo", "flags", "").split():
        processor += " (AVX-512)"
    machine = {"processor": processor, "cores": CORES, "python": platform.python_version()}
    print("{processor}, {cores} cores, Python {python}".format(**machine))
    _print_table(table)
    if json_path:
        text = json.dumps({"machine": machine, "results": results}, indent=2, default=dataclasses.asdict)
        Path(json_path).write_text(text + "\n")


def _print_output(output):
    """Rows that follow each other, and have the same first column, make one table."""
    for column, rows in itertools.groupby(output, lambda row: isinstance(row, dict) and next(iter(row))):
        print()
        if column:
            _print_table(as_table(list(rows)))
        else:
            print(*rows, sep="\n\n")


def _print_table(table):
    cells = [list(map(str, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
