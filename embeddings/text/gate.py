"""The one place that decides what a token may be, whoever made it."""

import numbers
from typing import Any

from embeddings.errors import InputError, WrongTypeError

EMPTY_POLICIES = ("drop", "raise")
GIVEN = "input"  # in counts of empty tokens, stands for the user's own token lists


def admit(token: Any) -> str | int | None:
    """The token as a plain string or integer, or None where it is empty."""
    if isinstance(token, str):
        return str.__str__(token) if token.strip() else None
    if isinstance(token, numbers.Integral) and not isinstance(token, bool):
        return int(token)
    if token is None:
        return None
    mend = "Decode it first" if isinstance(token, bytes) else "A token is a string or an integer"
    raise WrongTypeError(f"{token!r:.60}, of type {type(token).__name__}, cannot be a token. {mend}.")


def are_clean(tokens: list[Any]) -> bool:
    """Whether `admit` would return each of these as it is. Far quicker than asking it."""
    kinds = set(map(type, tokens))
    return all(map(str.strip, tokens)) if kinds == {str} else kinds <= {int}


def empty_token_error(step: str, token: Any) -> InputError:
    cause = "A token is empty" if step == GIVEN else f"The step {step} emptied the token {token!r:.60}"
    return InputError(f"{cause}, and on_empty is 'raise'. With on_empty='drop' it is dropped and counted.")
