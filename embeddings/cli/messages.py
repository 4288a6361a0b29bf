"""Errors, warnings and logs as a terminal should get them: with no secrets and no escape codes."""

import argparse
import contextlib
import logging
from collections.abc import Iterator
from typing import NoReturn

from embeddings.errors import without_secrets
from embeddings.io.tables.escaping import printable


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


def for_terminal(message: object) -> str:
    return "\n".join(map(printable, without_secrets(str(message)).split("\n")))


class TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(super().format(record))
