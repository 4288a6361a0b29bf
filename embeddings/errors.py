"""The exception tree. Each error is also the built-in that a caller would think to catch."""

import re

# A path object makes one slash of a URL's two. No search runs on past the next URL's start.
_USER = re.compile(
    r"""(?<=\w\w:/)(/?)(?:
          [^\s/:?#\[]*:(?!\d+[/?])(?:(?!:/)\S)*?@(?:[^\s/]*@)?  # a password, with any marks
        | [^\s/?]*@  # a token as the user's name
        | [^\s/:?#@\[]*:(?!\d+\b)[^\s/]+(?!\S)  # a password in a quotation that was cut short
    )""",
    re.VERBOSE,
)
_QUERY = re.compile(r"""(\w\w:/(?:(?!:/)[^\s?#])*[?#])\S*[^\s.,:;'")\]]""")


def without_secrets(text: str) -> str:
    """Without URLs' passwords and queries. Every error, warning and shell message passes here."""
    return _QUERY.sub(r"\1...", _USER.sub(r"\1", text))


class EmbeddingsError(Exception):
    """The base of every error that this package raises on purpose."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(each) if isinstance(each, str) else each for each in args))


class SettingError(EmbeddingsError, ValueError):
    """An argument has a value that cannot be used."""


class InputError(EmbeddingsError, ValueError):
    """The user's data cannot be used as it is."""


class WrongTypeError(EmbeddingsError, TypeError):
    """An argument, or an item of the user's data, is of the wrong type."""


class FormatError(EmbeddingsError, ValueError):
    """A model or vector file is damaged, or not of the expected kind."""


class FileError(EmbeddingsError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class UnknownKeyError(EmbeddingsError, KeyError):
    """A word or tag has no vector."""

    def __str__(self) -> str:
        # KeyError would print the repr of the message.
        return Exception.__str__(self)


class RenamedError(EmbeddingsError, AttributeError):
    """An attribute goes by another name."""


class StateError(EmbeddingsError, RuntimeError):
    """The object is not ready for this call."""


class NotFittedError(StateError, ValueError, AttributeError):
    """The built-ins are those of scikit-learn's error of this name."""


class TrainingError(EmbeddingsError, RuntimeError):
    """A run could not finish."""


class StallError(TrainingError):
    """A worker stopped making progress."""


class DivergenceError(TrainingError):
    """The weights are exploding or not finite."""


class DeviceError(EmbeddingsError, RuntimeError):
    """The device that was asked for cannot be used."""


class NotEnoughMemoryError(EmbeddingsError, MemoryError):
    """The job would not fit in memory."""


class MissingExtraError(EmbeddingsError, ImportError):
    """An optional dependency is not installed."""


class EmbeddingsWarning(UserWarning):
    """The call went through, but the result may not be what the user meant."""


# These let one part of the package silence another's warning, whatever its wording. Users filter the base.


class UnsavedFunctionWarning(EmbeddingsWarning):
    """A loaded pipeline lacks the user's functions, which are never saved."""


class NothingLearnedWarning(EmbeddingsWarning):
    """A run made no example."""


class BlankDocumentWarning(EmbeddingsWarning):
    """Some documents have no word that the model knows."""
