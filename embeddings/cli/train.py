"""embeddings train: from a corpus to a saved model."""

import argparse
import contextlib
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embeddings._types import CorpusLike, Key
from embeddings.cli import flags
from embeddings.cli.corpus_options import (
    add_corpus_arguments,
    corpus_from_arguments,
    pairs_from_arguments,
    read_word_list,
)
from embeddings.cli.printing import add_json_argument, check_output, print_json
from embeddings.errors import InputError, NothingLearnedWarning, SettingError
from embeddings.io.output_guard import MODEL, check_replaceable
from embeddings.io.streams import plain_suffix
from embeddings.models.kinds import KINDS, Kind
from embeddings.models.setting_types import WORDS, Freeze
from embeddings.models.settings import (
    BY_EFFORT,
    FOR_RECOMMENDING,
    GROUPS,
    OPTIONS,
    SETTINGS,
    START,
    TRAINS_WORDS,
    Need,
)

if TYPE_CHECKING:
    from embeddings.models.base import Model

logger = logging.getLogger(__name__)

_FOREIGN_SUFFIXES = (".txt", ".vec", ".bin", ".npy", ".csv", ".tsv", ".jsonl", ".parquet")
_USUAL_MODEL, _USUAL_EFFORT = "skipgram", "full"
_REPEATED = ("label_sample", "freeze")  # these flags gather a keyword's value from several uses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CORPUS... -o MODEL [options]"
    add = parser.add_argument
    add(
        "corpus",
        nargs="*",
        metavar="CORPUS",
        help="files, directories, globs or URLs; '-' reads standard input",
    )
    add("-o", "--output", metavar="MODEL", required=True, help="where to save the model")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="train on the Dask cluster at this address; local:N starts N processes on this machine",
    )
    add_json_argument(parser)
    plain = [kind for kind in KINDS.values() if not kind.has_subwords]
    described = "; ".join(f"{' or '.join(kind.variants)} for {kind.summary}" for kind in plain)
    add("--model", choices=_variants(KINDS.values()), help=f"{described} (default: {_USUAL_MODEL})")
    add("--subwords", action="store_true", help="add character n-grams, so that unseen words have vectors")
    _add_continue_arguments(parser)
    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    for name, row in SETTINGS.items():
        if row.group is not None and row.has_flag:
            groups[row.group].add_argument(
                _flag(name), help=_help(name), default=argparse.SUPPRESS, **_form(name)
            )
    groups[START].add_argument(
        "--freeze-words", metavar="FILE", help="keep the words in this file, one on each line, unchanged"
    )
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.models.inspection import document_vectors

    model = _continued_model(arguments)
    kind = _chosen_kind(arguments)
    keywords = _model_keywords(arguments, kind, model)
    source = _open_source(arguments, keywords)
    _check_output(arguments, keywords, source)
    keywords |= pairs_from_arguments(arguments)
    make = kind.model_class()
    with contextlib.ExitStack() as stack:
        if arguments.scheduler is not None:
            from embeddings.training.cluster.connection import connect

            if model is None:  # a bad setting should not have to wait for a cluster to start
                make(**{key: value for key, value in keywords.items() if key not in ("replicas", "rounds")})
            keywords["client"] = stack.enter_context(connect(arguments.scheduler))
        with _saying_how_to_resume(keywords):
            if model is None:
                model = _train(make, source, keywords)
            else:  # a quiet night teaches nothing, and its counts are still worth saving
                model.update(source, **keywords)
        model.save(arguments.output)  # before a cluster is closed, which can fail
    tags = document_vectors(model)
    sizes = {"words": len(model.wv)} | ({} if tags is None else {"tags": len(tags)})
    counted = " and ".join(f"{count:,} {what}" for what, count in sizes.items())
    logger.info("Saved %s by %d dimensions to %s.", counted, model.vector_size, arguments.output)
    if arguments.json:
        print_json({"kind": kind.name, "vector_size": model.vector_size, **sizes, "history": model.history})


@contextlib.contextmanager
def _saying_how_to_resume(keywords: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if "checkpoint" in keywords and _checkpoint_files(keywords)[0].exists():
            logger.info("To go on from %s, run the same command with --resume.", keywords["checkpoint"])
        raise


def _train(make: Callable[..., "Model"], source: CorpusLike, keywords: dict[str, Any]) -> "Model":
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NothingLearnedWarning)  # here that is the error below
        model = make(source, **keywords)
    if all(entry["loss"] is None for entry in model.history):
        raise InputError(
            f"Nothing was learned: of the corpus's {model.corpus_total_words:,} words, too few were kept to "
            "make one example, so no model was saved. "
            + (
                "On a tiny corpus give --sample 0 --min-count 1."
                if hasattr(model, "sample")
                else "Give more texts."
            )
        )
    return model


def _open_source(arguments: argparse.Namespace, keywords: dict[str, Any]) -> CorpusLike:
    if arguments.corpus:
        return corpus_from_arguments(arguments.corpus, arguments)
    if "pairs" in keywords and not keywords.get("resume"):
        return corpus_from_arguments([], arguments)
    if not (keywords.get("resume") and "checkpoint" in keywords):
        raise SettingError("Name the CORPUS to train on: files, folders, or - for standard input.")
    if not _checkpoint_files(keywords)[1].exists():
        raise SettingError(
            f"{keywords['checkpoint']} holds no corpus: only piped input is kept. Name the CORPUS again."
        )
    reading = argparse.ArgumentParser()
    add_corpus_arguments(reading)
    if any(getattr(arguments, name) != default for name, default in vars(reading.parse_args([])).items()):
        logger.info("The kept input is tokenized already, as the first run's flags said.")
    return iter(())  # an empty pipe, in whose place a resumed run takes the kept input


def _check_output(arguments: argparse.Namespace, keywords: dict[str, Any], source: CorpusLike) -> None:
    from embeddings.corpus.inputs import files_of

    output, checkpoint = Path(os.path.realpath(arguments.output)), keywords.get("checkpoint")
    folder = None if checkpoint is None else Path(os.path.realpath(checkpoint))
    if folder and output in (folder, *(folder / path.name for path in _checkpoint_files(keywords))):
        raise SettingError(f"{arguments.output} is needed for the checkpoints. Choose another name for -o.")
    beside = ("pretrained", "pairs", "validation", "keep_words", "freeze_words", "stop_words")
    inputs = [*(files_of(source) if arguments.corpus else ()), *(getattr(arguments, n, None) for n in beside)]
    # The run makes the checkpoint folder, and tests it, before it reads anything.
    if output.parent != folder or output.parent.exists():
        check_output(arguments.output, *inputs, kinds=[MODEL])
    if checkpoint is not None:
        check_replaceable(_checkpoint_files(keywords)[0], inputs, [MODEL])
    is_a_model_already = output.is_file() and output.stat().st_size > 0
    if plain_suffix(arguments.output) in _FOREIGN_SUFFIXES and not is_a_model_already:
        raise SettingError(
            f"{arguments.output} names another format, and train writes a whole model in this package's own. "
            "End the name in .emb, and convert the model with `embeddings export`."
        )


def _checkpoint_files(keywords: dict[str, Any]) -> tuple[Path, Path]:
    """The checkpoint itself, and the corpus that is kept with it."""
    from embeddings.training.checkpoints import CheckpointFolder

    folder = CheckpointFolder(keywords["checkpoint"])
    return folder.model_path, folder.corpus_path


# From flags to a kind and its keywords.


def _continued_model(arguments: argparse.Namespace) -> "Model | None":
    """None without --continue. --model and --subwords become what holds, whether or not they were typed."""
    from embeddings.models.base import Model
    from embeddings.models.inspection import variant_of
    from embeddings.vectors.keyed import FastTextKeyedVectors

    if (path := arguments.continued) is None:
        _add_continue_arguments(own := argparse.ArgumentParser())
        for name, default in vars(own.parse_args([])).items():
            if getattr(arguments, name) != default:
                raise SettingError(f"{_flag(name)} applies only with --continue. Leave it out.")
        arguments.model = arguments.model or _USUAL_MODEL
        return None
    model = flags.load_tokenizing_model(argparse.Namespace(**vars(arguments) | {"model": path}))
    if not isinstance(model, Model):
        raise InputError(
            f"{path} holds a {type(model).__name__}, and --continue needs a whole model. "
            "To start a new model from vectors, give --pretrained."
        )
    variant, has_subwords = variant_of(model), isinstance(model.wv, FastTextKeyedVectors)
    if arguments.model not in (None, variant) or arguments.subwords > has_subwords:
        raise SettingError(
            f"{path} was trained with --model {variant}{' --subwords' * has_subwords}, which cannot "
            "change. Leave out --model and --subwords, or train a new model."
        )
    arguments.model, arguments.subwords = variant, has_subwords
    return model


def _chosen_kind(arguments: argparse.Namespace) -> Kind:
    fitting = [
        kind for kind in KINDS.values() if kind.has_subwords == arguments.subwords or kind.takes("subwords")
    ]
    for kind in fitting:
        if arguments.model in kind.variants:
            return kind
    raise _useless("--subwords", _any_model(fitting))


def _model_keywords(arguments: argparse.Namespace, kind: Kind, continued: "Model | None") -> dict[str, Any]:
    """What the flags give the model. It checks the values; here a flag that it would not use is refused."""
    given = {
        name: value for name, value in vars(arguments).items() if name in SETTINGS and SETTINGS[name].has_flag
    }
    held = {} if continued is None else _held_by(continued)
    _refuse_useless(arguments, kind, given, held | given | {"model": arguments.model})
    integers = arguments.integers or held.get("integers", False)
    if "keep_words" in given:
        given["keep_words"] = _listed_words(given["keep_words"], integers)
    if "label_sample" in given:
        given["label_sample"] = dict(given["label_sample"])
    if "freeze" in given or arguments.freeze_words is not None:
        given["freeze"] = _frozen(given.get("freeze", []), arguments.freeze_words, integers)
    if kind.takes("subwords"):
        given["subwords"] = arguments.subwords
    if kind.takes("effort") and continued is None:
        given.setdefault("effort", kind.defaults.get("effort") or _usual_effort(given))
    return given | dict(kind.variants[arguments.model])


def _usual_effort(keywords: dict[str, Any]) -> str | None:
    """A run that is resumed has the effort that it began with."""
    from embeddings.io.model_file import open_kind

    if (
        keywords.get("resume")
        and "checkpoint" in keywords
        and (path := _checkpoint_files(keywords)[0]).exists()
    ):
        return open_kind(path, None, "r").metadata.get("settings", {}).get("effort")
    return _USUAL_EFFORT


def _add_continue_arguments(parser: argparse.ArgumentParser) -> None:
    described = (
        "add the corpus's new words to this model and continue training it; its settings become the defaults"
    )
    flags.add_model_argument(parser, "--continue", dest="continued", help=described)
    flags.add_supply_argument(parser)


def _form(name: str) -> dict[str, Any]:
    """How argparse takes a setting's flag."""
    row = SETTINGS[name].type
    if row.parse is bool:
        return {"action": argparse.BooleanOptionalAction}
    parse = _label_and_chance if name == "label_sample" else row.parse
    action = "append" if name in _REPEATED else "store"
    return {"action": action, "type": parse, "metavar": row.metavar, "choices": row.choices}


def _label_and_chance(text: str) -> tuple[str, float]:
    label, _, chance = text.rpartition("=")
    if label:
        with contextlib.suppress(ValueError):
            return label, float(chance)
    raise argparse.ArgumentTypeError(f"write a label and a probability, as in spam=0.1, not {text!r}")


def _help(name: str) -> str:
    row, takers = SETTINGS[name], _variants(_takers(name))
    defaults = [] if row.default in (None, (), {}) else [str(row.default).removesuffix(".0")]
    if row.type.parse is bool and defaults:
        defaults = ["on" if row.default else "off"]
    own = [kind for kind in KINDS.values() if name in kind.defaults]
    defaults += [f"{kind.defaults[name]} for {' and '.join(kind.variants)}" for kind in own]
    if name == "effort":
        defaults = [_USUAL_EFFORT]
    elif name in BY_EFFORT:
        # A kind that takes no effort always has its own default.
        fixed = [each for each, k in zip(defaults[1:], own, strict=True) if not k.takes("effort")]
        gensims = ", or ".join(each for each in defaults if each not in fixed)
        defaults = ["chosen for the corpus", *fixed, f"with --effort none, {gensims}"]
    if name in FOR_RECOMMENDING:
        defaults.append(f"{FOR_RECOMMENDING[name]} for an event log".replace("False", "off"))
    text = row.help.replace("None", "none")
    text = f"with --model {takers[0]}, {text}" if len(takers) == 1 else text
    if all(kind.has_subwords for kind in _takers(name)):
        text = f"with --subwords on {' or '.join(takers)}, {text}"
    text += "; may be repeated" if name in _REPEATED else ""
    text += "; the file has one word on each line" if row.type is WORDS else ""
    return f"{text} (default: {'; '.join(defaults)})" if defaults else text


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
    if arguments.scheduler is not None:
        needs += [("--scheduler", need) for need in _needs("client", kind)]
    if arguments.tags and not kind.has_tags:
        tagged = _any_model(each for each in KINDS.values() if each.has_tags)
        needs.append(("--tags", Need(lambda has: has.get("label_sample"), f"{tagged}, or --label-sample")))
    for flag, need in needs:
        if not need.is_met(has):
            raise _useless(flag, need.flags)


def _needs(name: str, kind: Kind) -> tuple[Need, ...]:
    if kind in (takers := _takers(name)):
        return SETTINGS[name].needs
    wanted = _any_model(takers) + " with --subwords" * all(each.has_subwords for each in takers)
    return (*SETTINGS[name].needs, Need(lambda _: False, wanted))


def _takers(name: str) -> list[Kind]:
    return [
        kind for kind in KINDS.values() if kind.takes(name) or (name in OPTIONS and name not in kind.lacks)
    ]


def _useless(flag: str, wanted: str) -> SettingError:
    return SettingError(f"{flag} does not apply here, since it needs {wanted}. Leave it out.")


def _variants(kinds: Iterable[Kind]) -> list[str]:
    return list(dict.fromkeys(name for kind in kinds for name in kind.variants))


def _any_model(kinds: Iterable[Kind]) -> str:
    return "--model " + " or ".join(_variants(kinds))


def _frozen(tables: list[str], word_file: str | None, integers: bool) -> Freeze:
    if len({"words", "pretrained"} & set(tables)) + (word_file is not None) > 1:
        raise SettingError("Give only one of --freeze words, --freeze pretrained and --freeze-words.")
    frozen: Freeze = {table: True for table in tables if table != "pretrained"}
    if "pretrained" in tables:
        frozen["words"] = "pretrained"
    if word_file is not None:
        frozen["words"] = _listed_words(word_file, integers)
    return frozen


def _listed_words(path: str, integers: bool) -> list[Key]:
    words = read_word_list(path)
    if not integers:
        return list(words)
    for word in words:
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", word):
            raise InputError(f"{path} lists {word!r:.60}, and with --integers every word is an integer.")
    return list(map(int, words))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
