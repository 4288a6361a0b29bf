"""Planting faults: in the input, in callbacks, in the workers and on the disk."""

import contextlib
import itertools
import resource
import threading
from unittest import mock

from embeddings import CallbackAny2Vec
from embeddings.corpus import backlog
from embeddings.training import workers


class Planted(Exception):
    """Raised by a planted fault. It has to reach the caller as itself."""


def fail():
    raise Planted


def block():
    threading.Event().wait()


class FaultyInput:
    """Documents that can be read many times, with an action before one of them."""

    def __init__(self, documents, position, action):
        self._documents, self._position, self._action = documents, position, action

    def __iter__(self):
        for position, document in enumerate(self._documents):
            if position == self._position:
                self._action()
            yield document


class FaultyCallback(CallbackAny2Vec):
    """Acts at the end of an epoch, counted from 1."""

    def __init__(self, epoch, action):
        self._epoch, self._action, self._ended = epoch, action, 0

    def on_epoch_end(self, model):
        self._ended += 1
        if self._ended == self._epoch:
            self._action()


class JobHook:
    """Counts the jobs that workers begin. The one who begins job `position` calls `action` first."""

    def __init__(self, position=None, action=None):
        self._position, self._action = position, action
        self._numbers, self.begun = itertools.count(), []

    def __call__(self):
        self.begun.append(number := next(self._numbers))
        if number == self._position:
            self._action()


def in_workers(hook):
    """A context in which `hook` is called on the worker's thread before each job."""
    make_threads = workers._Threads

    def hooked_threads(count, task, size):
        def hooked(worker, number):
            for name in task(worker, number):
                yield name
                hook()

        return make_threads(count, hooked, size)

    return mock.patch.object(workers, "_Threads", hooked_threads)


def in_readers(hook):
    """The same before each block of text is scanned, on a helper's thread or the caller's."""
    make_task = backlog._Task

    def hooked_task(work):
        def hooked():
            hook()
            return work.begin()

        return make_task(work._replace(begin=hooked))

    return mock.patch.object(backlog, "_Task", hooked_task)


def in_gensim_workers(model_class, hook):
    train_job = model_class._do_train_job

    def hooked(*arguments):
        hook()
        return train_job(*arguments)

    return mock.patch.object(model_class, "_do_train_job", hooked)


def quick_watchdog():
    """A context in which the watchdog looks every millisecond, so that short epochs get checkpoints too."""
    return mock.patch.object(workers, "TICK", 0.001)


@contextlib.contextmanager
def small_disk():
    """Yields a function after whose call the system refuses to let any file grow past so many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
