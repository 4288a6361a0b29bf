"""`embeddings train --continue`: the model to go on from, and what the other flags have to agree with."""

import argparse
from typing import Any

from embeddings.cli import flags
from embeddings.errors import InputError, SettingError


class Untyped(str):
    """A flag's default, told from the same word when it is typed."""


def add_continue_arguments(parser: argparse.ArgumentParser) -> None:
    described = "add the corpus's words to this model, and train on; its settings are the defaults"
    flags.add_model_argument(parser, "--continue", dest="continued", help=described)
    flags.add_supply_argument(parser)


def continued_model(arguments: argparse.Namespace) -> Any:
    """None without --continue. With it, --model and --subwords become what the file says."""
    from embeddings.models.base import Model

    if (path := arguments.continued) is None:
        add_continue_arguments(own := argparse.ArgumentParser())
        for name, default in vars(own.parse_args([])).items():
            if getattr(arguments, name) != default:
                raise SettingError(f"--{name.replace('_', '-')} applies only with --continue. Leave it out.")
        return None
    model = flags.load_tokenizing_model(argparse.Namespace(**vars(arguments) | {"model": path}))
    if not isinstance(model, Model):
        raise InputError(
            f"{path} holds a {type(model).__name__}, and --continue needs a whole model. "
            "To start a new model from vectors, give --pretrained."
        )
    kinds = ("dm", "dbow") if hasattr(model, "dv") else ("cbow", "skipgram")
    kind = "positional" if hasattr(model, "position_weights") else kinds[model.sg]
    has_subwords = hasattr(model.wv, "bucket")
    is_another = arguments.model != kind and not isinstance(arguments.model, Untyped)
    if is_another or arguments.subwords > has_subwords:
        raise SettingError(
            f"{path} was trained with --model {kind}{' --subwords' * has_subwords}, which cannot change. "
            "Leave out --model and --subwords, or train a new model."
        )
    arguments.model, arguments.subwords = kind, has_subwords
    return model


def held_keywords(model: Any) -> dict[str, Any]:
    """What a model has already, of the keywords that decide whether a flag applies."""
    from embeddings.models.base import settings_as_data
    from embeddings.models.state import state_of

    held = {name: value for name, value in settings_as_data(model).items() if value is not None}
    held |= {"window": model.window, "integers": all(isinstance(key, int) for key in model.wv.index_to_key)}
    return held | ({"pretrained": True} if len(state_of(model).pretrained_rows) else {})
