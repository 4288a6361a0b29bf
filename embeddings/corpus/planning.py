"""How a source is tokenized, settled between what it asks for and what a model has stored."""

import dataclasses
from collections.abc import Iterator

from embeddings._messages import advice, warn
from embeddings._types import PathLike
from embeddings.corpus.inputs import Input, Stage, TextSettings
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.files import Saved
from embeddings.corpus.sources.memory import Encoded
from embeddings.corpus.sources.source import Source
from embeddings.corpus.unspaced import is_spelled_alike
from embeddings.errors import SettingError
from embeddings.text import Pipeline, UnicodeWords, Whitespace
from embeddings.text.joining import PhraseTable
from embeddings.text.pipeline import have_same_steps, phrase_tables, rules_of, settled_like


@dataclasses.dataclass
class ReadPlan:
    source: Source
    scanner: Scanner
    steps: Pipeline | None = None  # without the phrases below; None for tokens that are taken as given
    tables: tuple[PhraseTable, ...] = ()  # phrases to join as the source is read
    unlearned: tuple[Stage, ...] = ()  # phrases that need the whole corpus first, and any that follow them
    temp_dir: PathLike | None = None
    steps_are_assumed: bool = False  # nobody named them, so they do not touch a column of token lists

    def pieces(self) -> Iterator[IdBlock]:
        pieces = self.source.pieces(self.scanner)
        for table in self.tables:
            from embeddings.corpus.phrases.stages import join_known  # loads the compiler

            pieces = join_known(pieces, self.scanner.lexicon, table)
        return pieces

    @property
    def pipeline(self) -> Pipeline | None:
        """What made the tokens, once they are read."""
        steps = None if self.steps_are_assumed and not self.scanner.saw_text else self.steps
        steps = steps and settled_like(steps, Pipeline([self.scanner.rules.tokenizer]))
        return (steps or Pipeline([Whitespace()])).then(*self.tables) if self.tables else steps

    def report(self) -> dict[str, object]:
        """What was emptied and skipped, once all is read. An encoded source keeps the figures that it has."""
        emptied = {step: count for step, count in sorted(self.scanner.emptied.items()) if count}
        return {"emptied": emptied, "skipped_rows": self.scanner.skipped_rows} | self.source.facts()


def make_plan(taken: Input, tagged: bool | None, stored: Pipeline | None, grows: bool) -> ReadPlan:
    """`stored` is a model's pipeline, and `grows` says that the words are to be added to that model's."""
    source = taken.source.load() if isinstance(taken.source, Saved) else taken.source
    settings = taken.settings
    if isinstance(source, Encoded):
        plan = ReadPlan(source, Scanner(tagged), source.corpus.pipeline)
        stages = _stages_for_encoded(source, settings.phrases, stored)
    elif settings.is_raw:
        chosen, stages = _steps_for_raw(settings, stored, grows)
        steps = Pipeline(chosen.steps, on_empty=settings.on_empty or chosen.on_empty)
        if is_query := bool(stored) and not grows:  # each text is read alike, whatever comes with it
            steps = settled_like(steps, Pipeline([UnicodeWords("words")]))
        is_named = bool(settings.pipeline or stored)
        scanner = Scanner(tagged, rules_of(steps), refine_lists=is_named, is_query=is_query)
        plan = ReadPlan(source, scanner, steps, steps_are_assumed=not is_named)
    else:
        return ReadPlan(source, Scanner(tagged))
    if grows and any(stage not in (*stages, *phrase_tables(stored)) for stage in settings.phrases):
        fix = advice(
            "To add new ones, first set model.pipeline = model.pipeline.then(Phrases(corpus)), with a corpus "
            "that names no phrases. To keep the model's, name none.",
            "Leave out --phrases, or train a new model.",
        )
        warn(
            "The corpus asks for phrases of its own, and an update joins only those that the model has. "
            + fix
        )
    while stages and isinstance(stages[0], PhraseTable):
        plan.tables, stages = (*plan.tables, stages[0]), stages[1:]
    plan.unlearned, plan.temp_dir = stages, settings.temp_dir
    return plan


def _stages_for_encoded(
    source: Encoded, asked: tuple[Stage, ...], stored: Pipeline | None
) -> tuple[Stage, ...]:
    """The phrases that are still to be joined."""
    own = source.corpus.pipeline
    if not (stored and own):
        return asked
    joined, models = phrase_tables(own), phrase_tables(stored)
    has_same_phrases = joined == models[: len(joined)] or (models and asked)
    if not (has_same_phrases and is_spelled_alike(source.corpus, own, stored)):
        raise _mismatch(own, stored, "Give the raw text instead, or save it with the model's pipeline.")
    return models[len(joined) :] if models else asked


def _steps_for_raw(
    settings: TextSettings, stored: Pipeline | None, grows: bool
) -> tuple[Pipeline, tuple[Stage, ...]]:
    chosen = settings.pipeline or stored or Pipeline()
    asked, models = (*phrase_tables(settings.pipeline), *settings.phrases), phrase_tables(stored)
    if stored and have_same_steps(chosen, stored) and _may_stand_in(models, asked):
        return settled_like(chosen, stored), models
    # Text that is only split at whitespace may query any model, as token lists may.
    if stored and (grows or asked or chosen.steps != (Whitespace(),)):
        fix = advice("Name no pipeline or phrases in the corpus.", "Give no flags for tokens or phrases.")
        raise _mismatch(chosen, stored, fix)
    return chosen, asked


def _may_stand_in(models: tuple[PhraseTable, ...], own: tuple[Stage, ...]) -> bool:
    """A model's phrases stand in for those that a corpus would learn, since its vocabulary holds them."""
    pairs = zip(own, models, strict=False)
    agree = all(not isinstance(stage, PhraseTable) or stage == table for stage, table in pairs)
    return agree and len(own) <= len(models)


def _mismatch(own: Pipeline, stored: Pipeline, fix: str) -> SettingError:
    return SettingError(
        f"The corpus is tokenized differently from the model, so their words would not match. It has {own!r} "
        f"and its own phrases, and the model keeps its pipeline, {stored!r}. {fix}"
    )
