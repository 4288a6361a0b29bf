"""Running trials in forked processes, and telling how each one ended."""

import contextlib
import faulthandler
import json
import multiprocessing
import multiprocessing.connection
import os
import signal
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

FINISHED, CLEAN_ERROR, HANG, CRASH, WRONG_COUNT = OUTCOMES = (
    "finished",
    "clean error",
    "hang",
    "crash",
    "wrong count",
)
FAILURES = (HANG, CRASH, WRONG_COUNT)
_LOOK_SECONDS = 0.1
_MOST_SLOWDOWN = 20  # past this many deadlines of wall time, load is no excuse


class WrongCount(Exception):
    """A call ended, but data was lost or doubled, or a fault was passed off as a success."""


class Result(NamedTuple):
    outcome: str
    note: str = ""  # for a failure, the process's output with its stacks


@dataclass(frozen=True)
class Trial:
    name: str
    run: Callable[[Path], Result]  # is given an empty folder
    deadline: float  # seconds that it may take on an idle machine


def supervise(trials, parallel=1):
    """Yield each trial with its result. Forking spares each one the imports and the loading of kernels."""
    waiting, running = list(reversed(trials)), []
    try:
        while waiting or running:
            while waiting and len(running) < parallel:
                running.append(_Child(waiting.pop()))
            multiprocessing.connection.wait([child.process.sentinel for child in running], _LOOK_SECONDS)
            for child in list(running):
                if (result := child.poll()) is not None:
                    running.remove(child)
                    child.close()
                    yield child.trial, result
    finally:
        for child in running:
            child.close()


class _Child:
    def __init__(self, trial):
        self.trial = trial
        self._scratch = tempfile.TemporaryDirectory(prefix="hangs-", ignore_cleanup_errors=True)
        self._log, self._verdict = Path(self._scratch.name, "log"), Path(self._scratch.name, "verdict")
        self._log.touch()
        self.process = multiprocessing.get_context("fork").Process(target=self._run)
        self.process.start()
        self._clock = _IdleMachineClock(self.process.pid)

    def poll(self):
        """The result, or None while the trial runs. It has ended only once its interpreter can exit."""
        if self.process.is_alive():
            if not self._clock.is_past(self.trial.deadline):
                return None
            os.kill(self.process.pid, signal.SIGUSR1)
            self._wait_for_stacks()
            return Result(HANG, self._output())
        if self.process.exitcode or not self._verdict.exists():
            return Result(CRASH, f"Exit status {self.process.exitcode}.\n{self._output()}")
        result = Result(*json.loads(self._verdict.read_text()))
        return result._replace(note=self._output()) if result.outcome in FAILURES else result

    def close(self):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)  # with whatever it started
        self.process.kill()
        self.process.join()
        self.process.close()
        self._scratch.cleanup()

    def _run(self):
        os.setsid()
        log = os.open(self._log, os.O_WRONLY | os.O_APPEND)
        for stream in (1, 2):
            os.dup2(log, stream)
        faulthandler.enable(log)
        faulthandler.register(signal.SIGUSR1, log)
        # A shell starts background commands with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        folder = Path(self._scratch.name, "work")
        folder.mkdir()
        try:
            result = self.trial.run(folder)
        except BaseException as error:
            os.write(log, traceback.format_exc().encode())
            result = Result(WRONG_COUNT if isinstance(error, WrongCount) else CRASH)
        self._verdict.write_text(json.dumps(result))

    def _wait_for_stacks(self):
        for _ in range(30):
            time.sleep(_LOOK_SECONDS)
            if "Current thread" in self._output():  # faulthandler names it in every dump
                break

    def _output(self):
        return self._log.read_text(errors="replace")


class _IdleMachineClock:
    """Counts the time that a process sleeps or computes, but not the time it queues for a processor.

    So a loaded machine is not mistaken for a hang, while a deadlock and an endless loop both run the clock.
    Without Linux's /proc it counts wall time.
    """

    def __init__(self, pid):
        self._folder = Path("/proc", str(pid))
        self._began = self._looked = time.monotonic()
        self._counted = self._computed = 0.0

    def is_past(self, deadline):
        now = time.monotonic()
        passed, self._looked = min(now - self._looked, 1.0), now
        with contextlib.suppress(OSError, IndexError):  # a thread may end as it is read
            ticks = _status(self._folder)[11:13]
            before, self._computed = self._computed, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            if any(_status(thread)[0] == "R" for thread in (self._folder / "task").iterdir()):
                passed = self._computed - before
        self._counted += passed
        return self._counted > deadline or now - self._began > _MOST_SLOWDOWN * deadline


def _status(folder):
    """The fields of proc_pid_stat(5), from the state on."""
    return (folder / "stat").read_text().rpartition(")")[2].split()
