"""The flags of `embeddings train` that choose a kind of model and become its keywords."""

import argparse
import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from embeddings.cli import flags
from embeddings.cli.corpus_options import read_word_list
from embeddings.errors import InputError, SettingError
from embeddings.models.kinds import KINDS, Kind
from embeddings.models.settings import FOR_RECOMMENDING, GROUPS, OPTIONS, SETTINGS, START, TRAINS_WORDS, Need

if TYPE_CHECKING:
    from embeddings.models.base import Model

_USUAL_MODEL = "skipgram"


def _label_and_chance(text: str) -> tuple[str, float]:
    label, _, chance = text.rpartition("=")
    if label:
        with contextlib.suppress(ValueError):
            return label, float(chance)
    raise argparse.ArgumentTypeError(f"write a label and a probability, as in spam=0.1, not {text!r}")


# Flags that gather a keyword's value from several uses.
_REPEATED: dict[str, dict[str, Any]] = {"label_sample": {"type": _label_and_chance}, "freeze": {}}


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    plain = [kind for kind in KINDS.values() if not kind.has_subwords]
    described = "; ".join(f"{' or '.join(kind.variants)} for {kind.summary}" for kind in plain)
    parser.add_argument("--model", choices=_variants(KINDS.values()), help=f"{described} ({_USUAL_MODEL})")
    parser.add_argument("--subwords", action="store_true", help="add character n-grams, as fastText does")
    _add_continue_arguments(parser)
    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    for name, row in SETTINGS.items():
        if row.group is not None:
            how: dict[str, Any] = {
                "type": row.type.parse,
                "metavar": row.type.metavar,
                "choices": row.type.choices,
            }
            if row.type.parse is bool:
                how = {"action": argparse.BooleanOptionalAction}
            elif name in _REPEATED:
                how |= {"action": "append", **_REPEATED[name]}
            groups[row.group].add_argument(_flag(name), help=_help(name), default=argparse.SUPPRESS, **how)
    groups[START].add_argument(
        "--freeze-words", metavar="FILE", help="leave these words as they start, a word a line"
    )


def continued_model(arguments: argparse.Namespace) -> "Model | None":
    """None without --continue. --model and --subwords become what holds, whether or not they were typed."""
    from embeddings.models.inspection import kind_of, variant_of

    if (path := arguments.continued) is None:
        _add_continue_arguments(own := argparse.ArgumentParser())
        for name, default in vars(own.parse_args([])).items():
            if getattr(arguments, name) != default:
                raise SettingError(f"{_flag(name)} applies only with --continue. Leave it out.")
        arguments.model = arguments.model or _USUAL_MODEL
        return None
    model = flags.load_tokenizing_model(argparse.Namespace(**vars(arguments) | {"model": path}))
    if (kind := kind_of(model)) is None:
        raise InputError(
            f"{path} holds a {type(model).__name__}, and --continue needs a whole model. "
            "To start a new model from vectors, give --pretrained."
        )
    variant = variant_of(model)
    if arguments.model not in (None, variant) or arguments.subwords > kind.has_subwords:
        raise SettingError(
            f"{path} was trained with --model {variant}{' --subwords' * kind.has_subwords}, which cannot "
            "change. Leave out --model and --subwords, or train a new model."
        )
    arguments.model, arguments.subwords = variant, kind.has_subwords
    return model


def chosen_kind(arguments: argparse.Namespace) -> Kind:
    fitting = [kind for kind in KINDS.values() if kind.has_subwords == arguments.subwords]
    for kind in fitting:
        if arguments.model in kind.variants:
            return kind
    raise _useless("--subwords", _any_model(fitting))


def model_keywords(arguments: argparse.Namespace, kind: Kind, continued: "Model | None") -> dict[str, Any]:
    """What the flags give the model. It checks the values; here a flag that it would not use is refused."""
    given = {name: value for name, value in vars(arguments).items() if name in SETTINGS}
    held = {} if continued is None else _held_by(continued)
    _refuse_useless(arguments, kind, given, held | given | {"model": arguments.model})
    integers = arguments.integers or held.get("integers", False)
    if "keep_words" in given:
        given["keep_words"] = _listed_words(given["keep_words"], integers)
    if "label_sample" in given:
        given["label_sample"] = dict(given["label_sample"])
    if "freeze" in given or arguments.freeze_words is not None:
        given["freeze"] = _frozen(given.get("freeze", []), arguments.freeze_words, integers)
    return given | dict(kind.variants[arguments.model])


def _add_continue_arguments(parser: argparse.ArgumentParser) -> None:
    described = "add the corpus's words to this model, and train on; its settings are the defaults"
    flags.add_model_argument(parser, "--continue", dest="continued", help=described)
    flags.add_supply_argument(parser)


def _help(name: str) -> str:
    row, takers = SETTINGS[name], _variants(kind for kind in KINDS.values() if kind.takes(name))
    defaults = [] if row.default in (None, (), {}) else [str(row.default).removesuffix(".0")]
    if row.type.parse is bool and defaults:
        defaults = ["on" if row.default else "off"]
    defaults += [
        f"{' and '.join(k.variants)} {k.defaults[name]}" for k in KINDS.values() if name in k.defaults
    ]
    if name in FOR_RECOMMENDING:
        defaults.append(f"for a log {FOR_RECOMMENDING[name]:g}")
    text = f"{takers[0]}: {row.help}" if len(takers) == 1 else row.help
    text += "; may be repeated" if name in _REPEATED else ""
    return f"{text} ({'; '.join(defaults)})" if defaults else text


def _held_by(model: "Model") -> dict[str, Any]:
    """What a model has already, of all that decides whether a flag applies."""
    from embeddings.models.inspection import settings_as_data

    return settings_as_data(model) | {"integers": all(isinstance(key, int) for key in model.wv.index_to_key)}


def _refuse_useless(
    arguments: argparse.Namespace, kind: Kind, given: Mapping[str, Any], has: Mapping[str, Any]
) -> None:
    needs = []
    for name, value in given.items():
        needs += [(_flag(f"no_{name}" if value is False else name), need) for need in _needs(name, kind)]
    if arguments.freeze_words is not None or "words" in given.get("freeze", ()):
        needs.append(("--freeze-words" if arguments.freeze_words else "--freeze words", TRAINS_WORDS))
    if arguments.tags and not kind.has_tags:
        tagged = _any_model(each for each in KINDS.values() if each.has_tags)
        needs.append(("--tags", Need(lambda has: has.get("label_sample"), f"{tagged}, or --label-sample")))
    for flag, need in needs:
        if not need.is_met(has):
            raise _useless(flag, need.flags)


def _needs(name: str, kind: Kind) -> tuple[Need, ...]:
    if name in OPTIONS or kind.takes(name):
        return SETTINGS[name].needs
    takers = [each for each in KINDS.values() if each.takes(name)]
    wanted = "--subwords" if all(each.has_subwords for each in takers) else _any_model(takers)
    return (*SETTINGS[name].needs, Need(lambda _: False, wanted))


def _useless(flag: str, wanted: str) -> SettingError:
    return SettingError(f"{flag} does not apply here, since it needs {wanted}. Leave it out.")


def _variants(kinds: Iterable[Kind]) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in kind.variants))


def _any_model(kinds: Iterable[Kind]) -> str:
    return "--model " + " or ".join(_variants(kinds))


def _frozen(tables: list[str], word_file: str | None, integers: bool) -> dict[str, Any]:
    if len({"words", "pretrained"} & set(tables)) + (word_file is not None) > 1:
        raise SettingError("Give only one of --freeze words, --freeze pretrained and --freeze-words.")
    frozen: dict[str, Any] = {table: True for table in tables if table != "pretrained"}
    if "pretrained" in tables:
        frozen["words"] = "pretrained"
    if word_file is not None:
        frozen["words"] = _listed_words(word_file, integers)
    return frozen


def _listed_words(path: str, integers: bool) -> list[Any]:
    words = read_word_list(path)
    if not integers:
        return words
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", word):
            raise InputError(f"{path} lists {word!r:.60}, and with --integers every word is an integer.")
    return list(map(int, words))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
