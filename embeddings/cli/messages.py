"""Errors, warnings and logs as the shell should read them: with flags for keywords, and no escape codes."""

import argparse
import contextlib
import logging
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NoReturn

from embeddings.errors import without_secrets
from embeddings.io.tables.escaping import printable

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PIECE = re.compile(
    rf"""
      (?<!\w)b?(?:{_QUOTED})                # users' text, which stays as it is
    | (?<![^\s(])(?P<name>[a-z][a-z_]*)
      (?:=(?P<value>{_QUOTED}|-?\w+(?:[.,]\d+)*(?:e-\d+)?|))?
      (?=[.,:;)]*(?:\s|$))                  # not the start of a path, or of a call
    """,
    re.VERBOSE,
)


class CommandParser(argparse.ArgumentParser):
    _actions: list[argparse.Action]  # argparse shows its list of arguments only to subclasses

    def flags(self) -> dict[str, bool]:
        """Each flag, and whether it takes a value."""
        return {flag: action.nargs != 0 for action in self._actions for flag in action.option_strings}

    def error(self, message: str) -> NoReturn:
        super().error(printable(without_secrets(message)))  # it may repeat a file's name


@contextlib.contextmanager
def without_logs(*names: str) -> Iterator[None]:
    """For a job that trains models of its own, whose counts and sizes would only confuse."""
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield


class ShellWording(logging.Formatter):
    """Rewrites `name=value`, `name=` and `a_name` as the command's own flags, where it has them."""

    def __init__(self, command: CommandParser | None = None, typed: Sequence[str] = ()) -> None:
        super().__init__()
        self._flags = command.flags() if command else {}
        self._typed = [word for word in typed if not word.startswith("-")]

    def format(self, record: logging.LogRecord) -> str:
        return self.reword(super().format(record))

    def reword(self, message: object) -> str:
        reworded = _PIECE.sub(self._as_flag, without_secrets(str(message)))
        return "\n".join(map(printable, reworded.split("\n")))

    def _as_flag(self, piece: re.Match[str]) -> str:
        name, value = piece["name"], piece["value"]
        if name is None:
            return piece[0]
        opens_a_check = piece.start() == 0 and piece.string.startswith(" must ", piece.end())
        if (value is None and "_" not in name and not opens_a_check) or self._is_users(piece):
            return piece[0]
        flag = "--" + name.replace("_", "-")
        if value in ("False", "0") and (negation := f"--no-{flag[2:]}") in self._flags:
            return negation
        if flag not in self._flags:
            return piece[0]
        if not self._flags[flag]:
            return flag if value in (None, "", "True", "1") else piece[0]
        if not value:
            return flag
        if value[0] in "'\"":
            return f"{flag} {shlex.quote(value[1:-1])}"
        return f"{flag} {value.replace(',', '').replace('None', 'none')}"

    def _is_users(self, piece: re.Match[str]) -> bool:
        """Paths are printed bare, so one may look like a keyword, or have one between its spaces."""
        starts = ((word, piece.start() - word.find(piece[0])) for word in self._typed if piece[0] in word)
        return any(piece.string.startswith(word, at) for word, at in starts) or os.path.lexists(piece[0])
