"""One call of update(): a trained model takes a corpus's new words, and goes on training."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from embeddings._messages import setting, warn
from embeddings.corpus.last_item_holdout import HoldoutCorpus
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.hit_rate import refuse_if_trained_on
from embeddings.models.numbering import next_number, numbered_from
from embeddings.models.resuming import has_finished, is_midway
from embeddings.models.session import Session
from embeddings.models.settings import Call, check_setting
from embeddings.models.state import ModelState, state_of
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.models.vocabulary import Growth

logger = logging.getLogger(__name__)


class _DoneBeforeError(Exception):
    """The model is the result of this very update."""


def update(
    model: object,
    source: Any,
    keywords: Mapping[str, Any],
    fixed: Mapping[str, Any],
    trim_rule: TrimRule | None,
    make_call: Callable[..., Call],
) -> None:
    """An update that fails before it trains leaves the model as it was, and so can be tried again."""
    state = state_of(model)

    def work() -> None:
        state.require_usable()
        settings, given = _settings_and_options(state, keywords, fixed)
        rate = {name: settings.pop(name) for name in ("alpha", "min_alpha") if name in settings}
        options = state.options.updated(given)
        undo, lasting = [(state.snapshot(), dict(vars(model)))], state.freeze
        try:
            for name, value in settings.items():
                setattr(model, name, value)
            call = make_call(options, **rate)
            session = Session(state, call, options.freeze if "freeze" in given else {})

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
            if not isinstance(error, _DoneBeforeError):
                raise
            logger.info("%s shows that the model has had this update already.", options.checkpoint)
        finally:
            state.freeze = lasting

    state.exclusively(work)


def _settings_and_options(
    state: ModelState, keywords: Mapping[str, Any], fixed: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A `fixed` setting may still be given as it is, so that one command serves every night."""
    settings: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for name, value in keywords.items():
        is_setting = name in state.kind.attributes
        value = check_setting(name, value) if is_setting else value
        if name not in fixed:
            (settings if is_setting else options)[name] = value
        elif value != fixed[name]:
            raise SettingError(
                f"{setting(name, value)} cannot be given to a trained model, whose own is {fixed[name]!r}. "
                "Leave it out, or train a new model."
            )
    return settings, options


def _grow(state: ModelState, call: Call, source: Any, trim_rule: TrimRule | None) -> AnyCorpus:
    growth, known = Growth(state, call.settings, True, trim_rule), len(state.wv)
    corpus = growth.count(source)
    if has_finished(state, call, _as_last_added(state, corpus)):
        raise _DoneBeforeError
    if len(corpus.keys) and rows_of(state.wv, corpus.keys).max() < 0:
        warn(
            f"The corpus has none of the model's words, which stay as they are. Its own, such as "
            f"{corpus.keys[0]!r}, are learned from each other."
        )
    if isinstance(corpus, HoldoutCorpus):
        refuse_if_trained_on(state, corpus.whole)
    growth.from_corpus(corpus, keep_raw=False)
    logger.info("Added %s words to the model's %s.", f"{len(state.wv) - known:,}", f"{known:,}")
    return _as_last_added(state, corpus)


def _as_last_added(state: ModelState, corpus: AnyCorpus) -> AnyCorpus:
    """Documents without tags, under the numbers that they have if they were the last to be added."""
    if not (state.kind.has_tags and isinstance(corpus.tag_keys, range)):
        return corpus
    return numbered_from(next_number(state) - corpus.document_count, corpus)
