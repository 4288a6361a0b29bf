"""Parsing rows of decimal numbers, as text vector files hold them."""

from typing import Any

import numpy as np

from embeddings.kernels.compiler import helper, kernel

_POWERS_OF_TEN = 10.0 ** np.arange(23)  # all that a float64 holds exactly
_MOST_DIGITS = 19  # all that 64 bits hold
_LARGEST = float(np.finfo(np.float32).max)
_NEWLINE, _SPACE, _TAB, _RETURN, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n \t\r+-.0e"
_LOWER_CASE = 0x20
# Positions are unsigned throughout, which spares every access a test for negative indices.
_ONE, _TEN = np.uint64(1), np.uint64(10)


@helper(_nrt=False)
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@helper(_nrt=False)
def _read_digits(text: np.ndarray, at: Any, value: Any) -> tuple[Any, Any]:
    while _ZERO <= text[at] <= _ZERO + 9:
        value = value * _TEN + np.uint64(text[at] - _ZERO)
        at += _ONE
    return at, value


@helper(_nrt=False)
def _read_number(text: np.ndarray, at: Any) -> tuple[Any, float]:
    """The position after the number, and its value: NaN for any spelling but the usual ones."""
    is_negative = text[at] == _MINUS
    first = at + np.uint64(is_negative)
    at, mantissa = _read_digits(text, first, np.uint64(0))
    digits, exponent = np.int64(at - first), np.int64(0)
    if text[at] == _POINT:
        first = at + _ONE
        at, mantissa = _read_digits(text, first, mantissa)
        exponent = -np.int64(at - first)
        digits -= exponent
    if text[at] | _LOWER_CASE == _E:
        sign = text[at + _ONE]
        first = at + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS))
        at, power = _read_digits(text, first, np.uint64(0))
        if not 0 < np.int64(at - first) <= 3:
            return at, np.nan
        exponent += -np.int64(power) if sign == _MINUS else np.int64(power)
    if not 0 < digits <= _MOST_DIGITS or abs(exponent) >= len(_POWERS_OF_TEN):
        return at, np.nan
    scale = _POWERS_OF_TEN[abs(exponent)]
    value = mantissa / scale if exponent <= 0 else mantissa * scale
    return at, value * (1 - 2 * is_negative)  # signs are random, so a branch here would be mispredicted


# Nothing here allocates, and counting references to `text` would take most of the time.
@kernel(_nrt=False)
def parse_plain_rows(
    text: np.ndarray, start: int, rows: np.ndarray, keys: np.ndarray
) -> tuple[int, np.int64, np.int64]:
    """Parse lines of one key and a row's worth of numbers, until `rows` is full or a line is anything else.

    `text` ends with a newline. `keys`, as long as `text`, receives each key followed by a newline.
    Returns the number of rows, the bytes of keys, and the position of the first line left.
    """
    at, key_bytes = np.uint64(start), np.uint64(0)
    for row in range(len(rows)):
        stopped = row, np.int64(key_bytes), np.int64(at)
        if at >= np.uint64(len(text)) or text[at] <= _SPACE:
            return stopped
        while text[at] > _SPACE:
            keys[key_bytes] = text[at]
            key_bytes += _ONE
            at += _ONE
        keys[key_bytes] = _NEWLINE
        key_bytes += _ONE
        for column in range(rows.shape[1]):
            if not _is_blank(text[at]):
                return stopped
            at += _ONE
            while _is_blank(text[at]):
                at += _ONE
            at, value = _read_number(text, at)
            if not abs(value) <= _LARGEST:
                return stopped
            rows[row, column] = value
        while _is_blank(text[at]):
            at += _ONE
        if text[at] != _NEWLINE:
            return stopped
        at += _ONE
    return len(rows), np.int64(key_bytes), np.int64(at)
