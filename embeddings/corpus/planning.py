"""Settling how a source is tokenized, between what it asks for and what a model has stored."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import Piece
from embeddings.corpus.reading import Reading, Recipe, is_readable
from embeddings.errors import EmbeddingsWarning
from embeddings.storage.atomic import PathLike
from embeddings.text import Pipeline, Whitespace
from embeddings.text.joining import PhraseTable


@dataclass
class Plan:
    source: Any
    reading: Reading
    steps: Pipeline | None  # without the phrases in `tables`; None for tokens that are taken as given
    tables: tuple[PhraseTable, ...] = ()  # phrases to join as the source is read
    learners: tuple[Any, ...] = ()  # phrases that need the whole corpus first, and any that follow them
    temp_dir: PathLike | None = None
    steps_are_assumed: bool = False  # nobody named them, so they do not touch a column of token lists

    def pieces(self) -> Iterator[Piece]:
        pieces = self.reading.read(self.source)
        for table in self.tables:
            from embeddings.corpus.phrase_stages import join_known  # loads the compiler

            pieces = join_known(pieces, self.reading.lexicon, table)
        return pieces

    @property
    def pipeline(self) -> Pipeline | None:
        """What made the tokens, once they are read."""
        steps = None if self.steps_are_assumed and not self.reading.saw_text else self.steps
        return (steps or Pipeline([Whitespace()])).then(*self.tables) if self.tables else steps


def plan_reading(source: Any, tagged: bool | None, stored: Pipeline | None) -> Plan:
    recipe = Recipe()
    if is_readable(source):
        recipe, source = source._recipe, source._saved() or source
    phrases = recipe.phrases
    if isinstance(source, EncodedCorpus):
        if (
            stored
            and stored._phrases
            and phrases
            and source.pipeline
            and source.pipeline._has_steps_of(stored)
        ):
            phrases = stored._phrases[len(source.pipeline._phrases) :]
        elif stored and source.pipeline and not _tokenize_alike(source.pipeline, stored):
            _warn_of_difference(source.pipeline, stored)
        plan = Plan(source, Reading(None, tagged), source.pipeline)
    elif not recipe.is_raw:
        return Plan(source, Reading(None, tagged), None)
    else:
        named = recipe.pipeline or stored
        chosen = named or Pipeline()
        phrases = (*(recipe.pipeline._phrases if recipe.pipeline else ()), *phrases)
        if stored and chosen._has_steps_of(stored) and _may_take_phrases(phrases, stored):
            phrases = stored._phrases
        elif stored:
            _warn_of_difference(chosen, stored)
        steps = chosen._changed(_phrases=(), on_empty=recipe.on_empty or chosen.on_empty)
        reading = Reading(steps, tagged, refine_lists=named is not None, on_empty=steps.on_empty)
        plan = Plan(source, reading, steps, steps_are_assumed=named is None)
    ready = next((n for n, stage in enumerate(phrases) if not isinstance(stage, PhraseTable)), len(phrases))
    plan.tables, plan.learners, plan.temp_dir = phrases[:ready], phrases[ready:], recipe.temp_dir
    return plan


def _may_take_phrases(own: tuple[Any, ...], stored: Pipeline) -> bool:
    """A model's phrases stand in for those that a corpus would learn, since its vocabulary holds them."""
    pairs = zip(own, stored._phrases, strict=False)
    agree = all(not isinstance(stage, PhraseTable) or stage == table for stage, table in pairs)
    return agree and len(own) <= len(stored._phrases)


def _tokenize_alike(first: Pipeline, second: Pipeline) -> bool:
    return first._has_steps_of(second) and first._phrases == second._phrases


def _warn_of_difference(own: Pipeline, stored: Pipeline) -> None:
    warnings.warn(
        f"The corpus is tokenized differently from the model: by {own!r} and its own phrases, where the "
        f"model has {stored!r}. Name no pipeline or phrases in the corpus to use the model's.",
        EmbeddingsWarning,
        stacklevel=2,
    )
