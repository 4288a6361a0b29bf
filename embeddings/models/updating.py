"""One call of update(): a trained model takes a corpus's new words, and goes on training."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from embeddings._messages import setting, warn
from embeddings.corpus.inputs import AnySource
from embeddings.corpus.last_item_holdout import HoldoutCorpus
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.predicting import refuse_if_trained_on
from embeddings.models.resuming import has_finished, is_midway
from embeddings.models.session import Session
from embeddings.models.settings import SETTINGS, Call, Settings, check_setting
from embeddings.models.state import ModelState, state_of
from embeddings.models.tags import numbered_as_last
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.models.vocabulary import Growth

logger = logging.getLogger(__name__)


class _DoneBeforeError(Exception):
    """The model is the result of this very update."""


def update(
    model: object,
    source: AnySource,
    keywords: Mapping[str, Any],
    trim_rule: TrimRule | None,
    callbacks: Iterable[object],
) -> None:
    """An update that fails before it trains leaves the model as it was, and so can be tried again."""
    state, session = state_of(model), None
    state.require_usable()
    before, attributes, freeze = state.snapshot(), dict(vars(model)), state.freeze
    try:
        given = _take_settings(model, keywords)
        alpha, min_alpha = given.pop("alpha", None), given.pop("min_alpha", None)
        call = Call.of(model, state.options.updated(given), alpha, min_alpha)
        session = Session(model, source, call, call.options.freeze if "freeze" in given else {}, callbacks)

        def read() -> AnyCorpus:
            if is_midway(state, call.options):  # it has the new words already
                return numbered_as_last(state, session.read_known())
            corpus = _add_words(model, call, source, trim_rule)
            assert session is not None
            session.call = call._replace(settings=Settings.of(model))  # which the new counts may have chosen
            return numbered_as_last(state, corpus)

        session.train(read)
    except BaseException as error:
        if session is None or not session.has_begun:
            state.commit(before)
            vars(model).update(attributes)
        if not isinstance(error, _DoneBeforeError):
            raise
        logger.info("%s shows that the model has had this update already.", call.options.checkpoint)
    finally:
        state.freeze = freeze


def _take_settings(model: object, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Set those that last, and return the keywords that hold for this call only.

    One that cannot change may still be given as it is, so that one command serves every night.
    """
    state, settings, rest = state_of(model), Settings.of(model), {}
    arguments = state.arguments(settings)
    own, lasting = vars(settings) | arguments, {}
    for name, value in keywords.items():
        value = check_setting(name, value) if name in state.kind.attributes else value
        if name not in own or name in ("alpha", "min_alpha"):
            rest[name] = value
        elif not (name in arguments or name in state.kind.constants or SETTINGS[name].fixed):
            lasting[name] = value
        elif value != own[name]:
            raise _unchangeable(name, value, own[name])
    if lasting and not _keeps_tables(state, settings, lasting):
        for name, value in lasting.items():
            if not _keeps_tables(state, settings, {name: value}):
                raise _unchangeable(name, value, own[name])
    for name, value in lasting.items():
        setattr(model, name, value)
    return rest


def _keeps_tables(state: ModelState, settings: Settings, changes: Mapping[str, Any]) -> bool:
    """A wider window does not, for instance, where each place in it has rows of its own."""
    try:
        shapes = state.architecture(settings.replaced(**changes)).shapes(1, 1)
    except SettingError:
        return False
    return shapes == state.architecture(settings).shapes(1, 1)


def _unchangeable(name: str, value: object, own: object) -> SettingError:
    return SettingError(
        f"{setting(name, value)} cannot be given to a trained model, whose own is {own!r}. "
        "Leave it out, or train a new model."
    )


def _add_words(model: object, call: Call, source: AnySource, trim_rule: TrimRule | None) -> AnyCorpus:
    state, growth = state_of(model), Growth(model, True, trim_rule, call.options)
    corpus, known = growth.read(source), len(state.wv)
    if has_finished(state, call, numbered_as_last(state, corpus)):
        raise _DoneBeforeError
    if len(corpus.keys) and rows_of(state.wv, corpus.keys).max() < 0:
        warn(
            f"The corpus has none of the model's words, which stay as they are. Its own, such as "
            f"{corpus.keys[0]!r}, are learned from each other."
        )
    if isinstance(corpus, HoldoutCorpus):
        refuse_if_trained_on(state, corpus.whole)
    growth.from_corpus(corpus)
    logger.info("Added %s words to the model's %s.", f"{len(state.wv) - known:,}", f"{known:,}")
    return corpus
