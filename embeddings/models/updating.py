"""One call of update(): a trained model takes a corpus's new words, and goes on training."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from embeddings._messages import warn
from embeddings.corpus.last_item_holdout import ShortenedCorpus
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.hit_rate import refuse_if_trained_on
from embeddings.models.numbering import next_number, numbered_from
from embeddings.models.resuming import has_finished, is_midway
from embeddings.models.session import Call, Session
from embeddings.models.settings import SETTINGS, check_setting, parse_freeze
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.models.vocabulary import Growth

logger = logging.getLogger(__name__)

# These shape the tables or what their rows mean, or have done their work when the vocabulary was first built.
_FIXED = "vector_size sg hs cbow_mean dm_concat dm_tag_count sorted_vocab effort start automatic"


class _DoneBeforeError(Exception):
    """The model is the result of this very update."""


def update(
    model: Any,
    source: Any,
    keywords: Mapping[str, Any],
    trim_rule: TrimRule | None,
    make_call: Callable[..., Call],
) -> None:
    """An update that fails before it trains leaves the model as it was, and so can be tried again."""
    state = state_of(model)

    def work() -> None:
        state.require_usable()
        settings, given = _settings_and_options(model, keywords)
        rate = {name: settings.pop(name) for name in ("alpha", "min_alpha") if name in settings}
        options = state.options.updated(given)
        undo, lasting = [(state.snapshot(), dict(vars(model)))], state.freeze
        try:
            for name, value in settings.items():
                setattr(model, name, value)
            state.freeze = parse_freeze(given.get("freeze"))
            session = Session(state, call := make_call(options, **rate))

            def read() -> AnyCorpus:
                if is_midway(state, options):  # it has the new words already
                    return _as_last_added(state, session.read_known(source, recall=True))
                own, state.options = state.options, options
                try:
                    return _grow(state, call, source, trim_rule)
                finally:
                    state.options = own

            session.train(source, read, on_begin=undo.clear)
        except BaseException as error:
            for before, attributes in undo:
                state.commit(before)
                vars(model).update(attributes)
                for name in vars(model).keys() - attributes.keys():
                    del vars(model)[name]
            if not isinstance(error, _DoneBeforeError):
                raise
            logger.info("%s shows that the model has had this update already.", options.checkpoint)
        finally:
            state.freeze = lasting

    state.exclusively(work)


def _settings_and_options(model: Any, keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A setting that cannot change may still be given as it is, so that one command serves every night."""
    state, settings, options = state_of(model), {}, {}
    fixed = {name: getattr(model, name) for name in _FIXED.split() if hasattr(model, name)}
    fixed |= {
        name: getattr(model.wv, name) for name in ("min_n", "max_n", "bucket") if hasattr(model.wv, name)
    }
    if state.kind.has_tags:
        fixed |= {"dm": int(model.dm), "dm_mean": model.cbow_mean}
    if hasattr(model, "position_weights"):
        fixed |= {name: getattr(model, name) for name in ("window", "shrink_windows", "row_rates")}
    elif fixed.get("dm_concat"):
        fixed["window"] = model.window
    for name, value in keywords.items():
        if name in SETTINGS and hasattr(model, name):
            value = settings[name] = check_setting(name, value)
        elif name not in fixed:
            options[name] = value
        if value != fixed.get(name, value) or (name == "negative" and bool(value) != bool(model.negative)):
            raise SettingError(
                f"{name}={value!r} cannot be given to a trained model, whose own is "
                f"{fixed.get(name, model.negative)!r}. Leave it out, or train a new model."
            )
    return {name: value for name, value in settings.items() if name not in fixed}, options


def _grow(state: ModelState, call: Call, source: Any, trim_rule: TrimRule | None) -> AnyCorpus:
    growth, known = Growth(state, call.settings, True, trim_rule), len(state.wv)
    corpus = growth.count(source)
    if has_finished(state, call.options, _as_last_added(state, corpus), call.described(state)):
        raise _DoneBeforeError
    if len(corpus.keys) and rows_of(state.wv, corpus.keys).max() < 0:
        warn(
            f"The corpus has none of the model's words, which stay as they are. Its own, such as "
            f"{corpus.keys[0]!r}, are learned from each other."
        )
    if isinstance(corpus, ShortenedCorpus):
        refuse_if_trained_on(state, corpus.whole)
    growth.from_corpus(corpus, keep_raw=False)
    logger.info("Added %s words to the model's %s.", f"{len(state.wv) - known:,}", f"{known:,}")
    return _as_last_added(state, corpus)


def _as_last_added(state: ModelState, corpus: AnyCorpus) -> AnyCorpus:
    """Documents without tags, under the numbers that they have if they were the last to be added."""
    if not (state.kind.has_tags and isinstance(corpus.tag_keys, range)):
        return corpus
    return numbered_from(next_number(state) - corpus.document_count, corpus)
