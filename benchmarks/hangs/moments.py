"""Acting at any moment of the package's code at which Python could run a signal handler.

Those are a function's entry and the return from a built-in one. A handler's exception starts there too.
"""

import collections
import os
import sys
from typing import NamedTuple

import embeddings
from benchmarks.hangs.supervisor import WrongCount

_PACKAGE = os.path.dirname(embeddings.__file__) + os.sep


class Moment(NamedTuple):
    place: tuple  # the file, the line, the event and the function called
    visit: int  # from 1


def visits_of(call):
    """Make the call, and count how often this thread passes each place."""
    visits = collections.Counter()
    _watched(call, lambda place: visits.update([place]))
    return visits


def some_moment(visits, random):
    """Each place is as likely as another, so that loops do not crowd out the lines that run once."""
    place = random.choice(list(visits))
    return Moment(place, random.randint(1, visits[place]))


def acting_at(moments, action, call):
    """Make the call, with `action` at each of the moments that it reaches."""
    visits = collections.Counter()

    def visit(place):
        visits[place] += 1
        if (place, visits[place]) in moments:
            action()

    return _watched(call, visit)


def raising_at(moment, kind, call):
    """Make the call, with an exception at that moment. Returns whether the call ended by it."""
    raised, dropped, hook = [], [], sys.unraisablehook

    def fail():
        raised.append(moment)
        raise kind

    sys.unraisablehook = lambda report: dropped.append(moment)  # as Python does with a finalizer's
    try:
        acting_at({moment}, fail, call)
    except BaseException as error:
        if raised and _stems_from(error, kind):
            return True
        raise
    finally:
        sys.unraisablehook = hook
    if raised and not dropped:
        raise WrongCount(f"The call swallowed a {kind.__name__} at {moment}.")
    return False


def _stems_from(error, kind):
    """An ordinary exception may come as the cause of one of ours. Ctrl-C has to come as itself."""
    is_wrapped = isinstance(error, embeddings.EmbeddingsError) and issubclass(kind, Exception)
    return isinstance(error, kind) or (is_wrapped and _stems_from(error.__context__, kind))


def _watched(call, visit):
    def profile(frame, event, function):
        if event == "c_return" and _is_ours(frame):
            visit((frame.f_code.co_filename, frame.f_lineno, "after", function.__name__))
        elif event == "call" and (ours := next(filter(_is_ours, (frame, frame.f_back)), None)):
            visit((ours.f_code.co_filename, ours.f_lineno, "entering", frame.f_code.co_name))

    sys.setprofile(profile)
    try:
        return call()
    finally:
        sys.setprofile(None)


def _is_ours(frame):
    return frame is not None and frame.f_code.co_filename.startswith(_PACKAGE)
