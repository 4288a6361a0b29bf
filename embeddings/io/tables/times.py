"""Where a cell comes in an order: as a number, or as a time however it is spelled."""

import contextlib
import datetime
import decimal
import math
import numbers
import re
import unicodedata
from typing import Any

from embeddings.io.tables.cells import BadCellError, is_missing_mark, is_sequence, readings

# A position is a coarse part and a fine one, since one float cannot tell nanoseconds or 64-bit ids apart.
# They are held as a complex number, which NumPy sorts by its real part and then by the imaginary.
Positions = dict[str, complex]  # by each way in which the cell can be read

POINT, COMMA = "a number", "a number with a decimal comma"
_LOCAL, _ZONED, _CLOCK = "a time without a zone", "a time with a zone", "a time of day or a duration"
_EPOCH, _ZONED_EPOCH = datetime.datetime(1970, 1, 1), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_TIME = (
    r"(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(:(?P<second>[0-6]\d)([.,](?P<fraction>\d+))?)?"
    r"\s?((?P<half>[ap])\.?m\.?)?"
)
_TIME_ALONE = re.compile(_TIME)
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})([-/., ] ?(?P<c>\d{1,4}))?"
    rf"([t ,:] ?{_TIME} ?(?P<zone>z|utc|gmt|(utc|gmt)?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_NUMBERED = re.compile(r"([^\W\d_]+[-_ #]?)(\d+)")  # step9, step10
_LONGEST = 100  # characters of any number or time


def positions(name: str, cell: Any) -> Positions:
    """03/04/2020 has two, between which only the other cells of its column can decide."""
    if isinstance(cell, str):
        return _of_text(name, unicodedata.normalize("NFKC", cell).strip())
    if cell is None or (not is_sequence(cell) and cell != cell):
        raise BadCellError(f"the cell in {name!r} is empty")
    if isinstance(cell, datetime.datetime):
        return _of_time(cell, getattr(cell, "nanosecond", 0))
    if isinstance(cell, datetime.date):
        return _of_time(datetime.datetime.combine(cell, datetime.time()))
    if isinstance(cell, datetime.time):
        return _of_text(name, cell.isoformat())
    if isinstance(cell, datetime.timedelta):
        return {_CLOCK: _of_span(cell, getattr(cell, "nanoseconds", 0))}
    if isinstance(cell, int | float | numbers.Real | decimal.Decimal):
        with contextlib.suppress(OverflowError):  # from infinity, or past the largest float
            return _of_number(cell)
    raise BadCellError(f"{name!r} holds {cell!r:.40}, which is neither a number nor a time")


def _of_number(value: Any) -> Positions:
    coarse = float(value)
    position = complex(coarse, int(value) - int(coarse) if abs(coarse) >= 2**53 else 0)
    return {POINT: position, COMMA: position}


def _of_span(span: datetime.timedelta, nanoseconds: int) -> complex:
    return complex(span.days * 86400 + span.seconds, span.microseconds * 1000 + nanoseconds)


def _of_time(time: datetime.datetime, nanoseconds: int = 0) -> Positions:
    kind, epoch = (_LOCAL, _EPOCH) if time.tzinfo is None else (_ZONED, _ZONED_EPOCH)
    return {kind: _of_span(datetime.datetime.__sub__(time, epoch), nanoseconds)}  # pandas' own is slow


def _of_text(name: str, text: str) -> Positions:
    if len(text) > _LONGEST:
        raise _unordered(name, text)
    if text.isdecimal():
        return _of_number(int(text))
    if text[4:5] == "-":
        try:
            finer = len(text) > 26 and _NANOSECONDS.search(text)
            return _of_time(
                datetime.datetime.fromisoformat(text), int(finer[1].ljust(3, "0")) if finer else 0
            )
        except ValueError:
            pass
    if not text or is_missing_mark(text):
        raise BadCellError(f"the cell in {name!r} is {repr(text) if text else 'empty'}")
    if (values := readings(text)) and all(map(math.isfinite, values.values())):
        return {POINT if mark == "." else COMMA: complex(value) for mark, value in values.items()}
    lower = " ".join(text.lower().split())
    if clock := _TIME_ALONE.fullmatch(lower):
        return {_CLOCK: _since_midnight(clock)}
    if (date := _DATE.fullmatch(lower)) and (found := _of_date(date)):
        return found
    if numbered := _NUMBERED.fullmatch(text):
        return {f"{numbered[1]!r} with a number": _of_number(int(numbered[2]))[POINT]}
    raise _unordered(name, text)


def _unordered(name: str, text: str) -> BadCellError:
    return BadCellError(f"{name!r} holds {text!r:.40}, not a number or a time like 2020-04-03 15:30")


def _since_midnight(parts: re.Match[str]) -> complex:
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = 3600 * hour + 60 * int(parts["minute"] or 0) + int(parts["second"] or 0)
    return complex(seconds, int((parts["fraction"] or "")[:9].ljust(9, "0")))


def _of_date(parts: re.Match[str]) -> Positions:
    a, b, c = parts["a"], parts["b"], parts["c"]
    is_year_first = len(a) == 4 and a.isdigit()
    ways: dict[str, tuple[str, str, str]]  # year, month and day
    if is_year_first:
        ways = {"": (a, b, c or "1")}
    elif c is None:
        ways = {}
    elif a.isalpha() or b.isalpha():
        ways = {"": (c, a, b) if a.isalpha() else (c, b, a)}
    else:
        ways = {", day first": (c, b, a)}
        if parts["mark"] != ".":  # nobody who writes dots puts the month first
            ways |= {", month first": (c, a, b), ", year first": (a, b, c)}
    east = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    time = _since_midnight(parts) - (-east if parts["sign"] == "-" else east)
    found = {}
    for way, (year, month, day) in ways.items():
        with contextlib.suppress(ValueError):
            century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
            date = datetime.datetime(century + int(year), int(_MONTH_NUMBERS.get(month, month)), int(day))
            if len(year) in (2, 4):
                found[(_ZONED if parts["zone"] else _LOCAL) + way] = _of_span(date - _EPOCH, 0) + time
    return found
