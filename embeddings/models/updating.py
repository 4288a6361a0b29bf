"""One call of update(): a trained model takes a corpus's new words, and goes on training."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from embeddings._checks import advice, warn
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import input_of
from embeddings.corpus.shortened import ShortenedCorpus
from embeddings.corpus.sources.files import Saved
from embeddings.corpus.vocabulary import TrimRule
from embeddings.errors import InputError, SettingError
from embeddings.models import growing
from embeddings.models.hit_rate import warn_if_trained_on
from embeddings.models.resuming import has_finished, is_midway
from embeddings.models.session import Call, Session
from embeddings.models.settings import SETTINGS, Options, Settings, check_setting, parse_freeze
from embeddings.models.sources import AnyCorpus
from embeddings.models.state import ModelState, state_of
from embeddings.text import Pipeline
from embeddings.text.pipeline import have_same_steps, phrase_tables
from embeddings.vectors.filters import refuse_other_type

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
    make_call: Callable[[Options], Call],
) -> None:
    """An update that fails before it trains leaves the model as it was, and so can be tried again."""
    state = state_of(model)

    def work() -> None:
        state.require_usable()
        settings, given = _settings_and_options(model, keywords)
        options = state.options.updated(given)
        _check_pipeline(state, source)
        undo = [(state.snapshot(), dict(vars(model)))]
        try:
            for name, value in settings.items():
                setattr(model, name, value)
            if "freeze" in given:
                state.freeze = parse_freeze(options.freeze)
            session = Session(state, call := make_call(options))

            def read() -> AnyCorpus:
                if is_midway(state, options):  # it has the new words already
                    corpus = session.read_known(source, recall=True)
                    return _numbered_on(state, corpus, again=True)
                own, state.options = state.options, options
                try:
                    return _grow(state, call.settings, source, trim_rule)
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


def _check_pipeline(state: ModelState, source: Any) -> None:
    asked, own = input_of(source).settings, state.pipeline
    mend = advice("Name no pipeline or phrases in the corpus", "Give no flags for tokens or phrases")
    if own and asked.pipeline and not have_same_steps(asked.pipeline, own):
        raise SettingError(
            f"The model keeps its pipeline, {own!r}, and the corpus asks for {asked.pipeline!r}. {mend}."
        )
    if len(asked.phrases) + len(phrase_tables(asked.pipeline)) > len(phrase_tables(own)):
        raise SettingError(f"An update joins only the phrases that the model has. {mend}.")


def _grow(state: ModelState, settings: Settings, source: Any, trim_rule: TrimRule | None) -> AnyCorpus:
    growth, known = growing.Growth(state, settings, True, trim_rule), len(state.wv)
    corpus = growing.count(state, settings, source, state.pipeline, trim_rule)
    taken = input_of(source)
    is_named = taken.settings.pipeline or not taken.settings.is_raw or isinstance(taken.source, Saved)
    if state.pipeline is None and corpus.pipeline == Pipeline() and not is_named:
        raise InputError(
            "The model was trained on tokens as they were given, and has no pipeline for raw text. Say how "
            "to read it: with pretokenized=True, with group_by= if it is a log, or with "
            + advice("a pipeline.", "a pipeline step such as --case lower.")
        )
    if has_finished(state, state.options, _numbered_on(state, corpus, again=True)):
        raise _DoneBeforeError
    corpus = _numbered_on(state, corpus)
    _check_corpus(state, corpus)
    growth.from_counts(
        growing.Counted(corpus.keys, corpus.counts),
        corpus,
        pipeline=state.pipeline or corpus.pipeline,
        corpus_count=corpus.document_count,
        corpus_total_words=corpus.word_count,
        raw_vocab={},
    )
    logger.info("Added %s words to the model's %s.", f"{len(state.wv) - known:,}", f"{known:,}")
    return corpus


def _check_corpus(state: ModelState, corpus: AnyCorpus) -> None:
    """Against the model as it was. Ids of another type would all be added again, beside their old selves."""
    refuse_other_type(state.wv, corpus.keys, "The corpus")
    if state.kind.has_tags and not isinstance(corpus.tag_keys, range):
        refuse_other_type(state.dv, corpus.tag_keys, "The corpus's list of tags", "model's")
    if len(corpus.keys) and not any(key in state.wv.key_to_index for key in corpus.keys):
        warn(
            f"The model, whose words are like {state.wv.index_to_key[0]!r}, has none of the corpus's, such "
            f"as {corpus.keys[0]!r}. Nothing ties the new vectors to the old ones."
        )
    if isinstance(corpus, ShortenedCorpus):
        warn_if_trained_on(state, corpus.whole)


def _numbered_on(state: ModelState, corpus: AnyCorpus, again: bool = False) -> AnyCorpus:
    """Documents without tags are new ones. Numbered from 0 again, they would train the old ones' vectors.

    `again` gives them the numbers that they had if they were the last to be added.
    """
    if not (state.kind.has_tags and isinstance(corpus.tag_keys, range)):
        return corpus
    if state.options.reread or not isinstance(corpus, EncodedCorpus):
        raise SettingError(
            "New documents need tags= of their own when they are read again for each epoch, or by a cluster."
        )
    first = 1 + max((tag for tag in state.dv.index_to_key if not isinstance(tag, str)), default=-1)
    first -= corpus.document_count if again else 0
    return replace(corpus, tag_keys=range(first, first + corpus.document_count))
