"""Where a cell comes in an order: as a number, a time, or a name with a number such as step10.

A cell gets a position under each reading that fits it. Only the other cells of its column can tell whether
03/04/2020 has the day or the month first.
"""

import contextlib
import datetime
import decimal
import functools
import math
import numbers
import re
import unicodedata
from typing import Any

from embeddings._messages import setting
from embeddings.errors import SettingError
from embeddings.io.tables.cells import BadCellError, is_missing_mark, is_sequence, readings

# A position is a coarse part and a fine one, since one float cannot tell nanoseconds or 64-bit ids apart.
# They are held as a complex number, which NumPy sorts by its real part and then by the imaginary.
Positions = dict[str, complex]  # by reading, which is named as a message would name it

POINT, COMMA, IN_GIVEN_FORMAT = "a number", "a number with a decimal comma", "a time in the given format"
_LOCAL, _ZONED, _DURATION = "a time without a zone", "a time with a zone", "a time of day or a duration"
MINUTES = "minutes and seconds"
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = ", day first", ", month first", ", year first"
# The usual dates, with a space for any separator, and the reading of each. Those that cannot be mistaken for
# each other share a reading, so one column may mix them.
_DATES = {
    **dict.fromkeys(["%Y %m %d", "%Y %m", "%Y %b %d", "%Y %b", "%b %Y"], ""),
    **dict.fromkeys(["%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"], ""),
    **dict.fromkeys(["%d %m %Y", "%d %m %y"], _DAY_FIRST),
    **dict.fromkeys(["%m %d %Y", "%m %d %y"], _MONTH_FIRST),
    "%y %m %d": _YEAR_FIRST,
}
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bat\b|\(.*\)")
# Not left to strptime, which knows no nanoseconds, no durations over a day, and few ways to write a zone.
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<!\d))(^\d{3,4}|\d\d?):([0-5]\d)(?::([0-6]\d))?(?:[.,](\d+))?(?: ?([ap])\.?m\b\.?)?"
    r"(?: ?(z|utc?|[a-z]{1,3}[sdm]t|[cew]et)\b)?(?: ?([-+])(\d\d):?(\d\d)?)?"
)
_HOURS_EAST = {"z": 0, "ut": 0, "utc": 0, "gmt": 0}  # the names that RFC 5322 gives for mail, and UTC
_HOURS_EAST |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_NUMBERED = re.compile(r"([^\W\d_]+[-_ #]?)(\d+)")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_EPOCH, _ZONED_EPOCH = datetime.datetime(1970, 1, 1), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_LONGEST = 100  # characters of any number or time


def check_time_format(time_format: object) -> None:
    with contextlib.suppress(ValueError, re.error):
        if isinstance(time_format, str) and "%" in time_format:
            _in_format(_ZONED_EPOCH.strftime(time_format), time_format)
            return
    raise SettingError(
        f"{setting('time_format')} takes the codes of Python's strptime, such as '%d.%m.%y %H:%M', "
        f"not {time_format!r:.60}."
    )


def positions(time_format: str | None, name: str, cell: object) -> Positions:
    """`name` is the column's, for messages."""
    if time_format and isinstance(cell, str | int | float):
        with contextlib.suppress(ValueError):  # another column of order_by may hold plain numbers
            text = cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")
            return {IN_GIVEN_FORMAT: _in_format(text, time_format)}
    if isinstance(cell, str):
        if cell.isdecimal() and len(cell) <= _LONGEST:  # the usual case, found quickly
            return _of_number(int(cell))
        text = unicodedata.normalize("NFKC", cell).strip()
        if found := len(text) <= _LONGEST and _of_text(text):
            return found
        if not text or is_missing_mark(text):
            raise BadCellError(f"the cell in {name!r} is {repr(text) if text else 'empty'}")
        usual = f"a usual format ({setting('time_format', ...)} names any other)"
        expected = f"the format {time_format!r}" if time_format else usual
        raise BadCellError(f"{name!r} holds {text!r:.40}, not a number or a time in {expected}")
    if cell is None or (not is_sequence(cell) and cell != cell):
        raise BadCellError(f"the cell in {name!r} is empty")
    if isinstance(cell, datetime.datetime):
        return _of_time(cell, getattr(cell, "nanosecond", 0))
    if isinstance(cell, datetime.date | datetime.time):
        return _of_text(cell.isoformat())
    if isinstance(cell, datetime.timedelta):
        return {_DURATION: _of_span(cell, getattr(cell, "nanoseconds", 0))}
    if isinstance(cell, int | float | numbers.Real | decimal.Decimal):
        with contextlib.suppress(OverflowError):  # from infinity, or past the largest float
            return _of_number(cell)
    raise BadCellError(f"{name!r} holds {cell!r:.40}, which is neither a number nor a time")


def is_year_first(reading: str) -> bool:
    return reading.endswith(_YEAR_FIRST)


def _in_format(text: str, time_format: str) -> complex:
    if not re.search("%[YyGcx]", time_format):  # strptime would assume 1900, which has no 29 February
        text, time_format = f"2000 {text}", f"%Y {time_format}"
    (position,) = _of_time(datetime.datetime.strptime(text, time_format)).values()
    return position


def _of_number(value: Any) -> Positions:
    coarse = float(value)
    position = complex(coarse, int(value) - int(coarse) if abs(coarse) >= 2**53 else 0)
    return {POINT: position, COMMA: position}


def _of_span(span: datetime.timedelta, nanoseconds: int = 0) -> complex:
    return complex(span.days * 86400 + span.seconds, span.microseconds * 1000 + nanoseconds)


def _of_time(time: datetime.datetime, nanoseconds: int = 0) -> Positions:
    kind, epoch = (_LOCAL, _EPOCH) if time.tzinfo is None else (_ZONED, _ZONED_EPOCH)
    return {kind: _of_span(datetime.datetime.__sub__(time, epoch), nanoseconds)}  # pandas' own is slow


def _of_text(text: str) -> Positions:
    if text.isdecimal():
        return _of_number(int(text))
    if text[4:5] == "-" or text[8:9] == "T":
        try:
            finer = len(text) > 22 and _NANOSECONDS.search(text)
            return _of_time(
                datetime.datetime.fromisoformat(text), int(finer[1].ljust(3, "0")) if finer else 0
            )
        except ValueError:
            pass
    if ":" in text:
        return _with_a_clock(" ".join(text.lower().split()))
    if (values := readings(text)) and all(map(math.isfinite, values.values())):
        return {POINT if mark == "." else COMMA: complex(value) for mark, value in values.items()}
    if days := _of_date(text.lower()):
        return {_LOCAL + reading: day for reading, day in days.items()}
    if quarter := _QUARTER.fullmatch(text):
        return {"a quarter": complex(int(quarter[1]), int(quarter[2]))}
    if numbered := _NUMBERED.fullmatch(text):
        return {f"{numbered[1]!r} with a number": _of_number(int(numbered[2]))[POINT]}
    return {}


def _with_a_clock(text: str) -> Positions:
    """The date is whatever stands around the time of day: ctime has its year after it."""
    if not (clock := _CLOCK.search(text)):
        return {}
    hour, minute, second, fraction, half, zone, sign, east_hours, east_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    nanoseconds = int(fraction[:9].ljust(9, "0"))
    time = complex(3600 * hours + 60 * int(minute) + int(second or 0), nanoseconds)
    date = f"{text[: clock.start()].removesuffix(':')} {text[clock.end() :]}"
    if not (date.strip() or zone or sign):
        if half:
            return {_DURATION: time}
        # Beside 1:02:03, the cell 59:30 may well be minutes and seconds.
        in_minutes = time if second else complex(60 * hours + int(minute), nanoseconds)
        return {_DURATION: time, MINUTES: in_minutes}
    if fraction and not second:
        return {}
    if sign or zone in _HOURS_EAST:
        east = 3600 * int(east_hours or 0) + 60 * int(east_minutes or 0)
        kind, time = _ZONED, time - ((-east if sign == "-" else east) if sign else 3600 * _HOURS_EAST[zone])
    else:
        kind = f"a time in {zone.upper()}" if zone else _LOCAL
    return {kind + reading: day + time for reading, day in _of_date(date).items()}


@functools.lru_cache(1 << 15)  # the days of ninety years
def _of_date(text: str) -> Positions:
    words = re.findall(r"\d+|[^\W\d]+|[^-/.,\s]", _FILLER.sub("", text))
    date, has_name = (
        " ".join(word[:3] if word.isalpha() else word for word in words),
        any(map(str.isalpha, words)),
    )
    found: Positions = {}
    for format, reading in _DATES.items():
        if "." in text and reading in (_MONTH_FIRST, _YEAR_FIRST):  # who writes 03.04.20 puts the day first
            continue
        if format.count("%") == len(words) and ("%b" in format) == has_name:  # strptime is slow to say no
            with contextlib.suppress(ValueError):
                found[reading] = _of_span(datetime.datetime.strptime(date, format) - _EPOCH)
    return found
