"""What every benchmark shares: a process for each contender, ratios, and the report."""

import json
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from embeddings._system import usable_cores
from embeddings.cli.printing import print_table


def isolated(function, *args, **kwargs):
    """Call a module-level function in a new process. Its dict comes back with the peak memory added."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these would slow a peer's BLAS
        os.environ.pop(name, None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, args, kwargs).result()


def spread(values):
    values = list(values)
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def format_spread(figures, digits=1):
    return "{median:.{0}f} ({min:.{0}f} to {max:.{0}f})".format(digits, **figures)


def as_table(records):
    """A header and rows, from a dict for each row. A cell that a row lacks is blank."""
    columns = list(dict.fromkeys(column for record in records for column in record))
    return [columns, *([record.get(column, "") for column in columns] for record in records)]


def report(rows, results, json_path):
    """Print a table, and write the full results with the hardware as JSON if a path is given."""
    machine = {"processor": _processor(), "cores": usable_cores(), "python": platform.python_version()}
    print("{processor}, {cores} cores, Python {python}".format(**machine))
    print_table(rows)
    if json_path:
        Path(json_path).write_text(json.dumps({"machine": machine, "results": results}, indent=2) + "\n")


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


def _processor():
    return _proc_field("cpuinfo", "model name", platform.machine())


def _proc_field(file, name, default):
    path = Path("/proc", file)
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.split(":", 1)[1].strip() for line in lines if line.startswith(name)), default)
