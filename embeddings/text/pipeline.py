"""The pipeline: from a raw text to its tokens."""

import copy
import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import advice, setting, warn
from embeddings._migrations import upgrade_pipeline_state, upgrade_step
from embeddings._public import public
from embeddings.errors import FormatError, InputError, SettingError, UnsavedFunctionWarning, WrongTypeError
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.text.documents import StripMarkup
from embeddings.text.joining import HoldsPhrases, PhraseTable, flat_splits, splits_from
from embeddings.text.steps import BUILT_IN_STEPS, Function, Integers, Lowercase, Normalize, Step, StopWords
from embeddings.text.tokenizers import Tokenizer, UnicodeWords, Whitespace, WordsAndSymbols

EMPTY_POLICIES = ("drop", "raise")
GIVEN = "input"  # in counts of empty tokens, stands for the user's own token lists
_PHRASES_IN_HEADER = 1000


class Refined(NamedTuple):
    """What the token steps made of a list of words."""

    tokens: list[Any]
    origins: list[int] | None  # the position of each token's word; None where that is its own position
    emptied: dict[str, list[int]]  # for each step, the positions of the words in which it emptied a token


class TextRules(NamedTuple):
    """All that a Pipeline holds, as one plain value for those who run it on many texts at a time."""

    text_steps: tuple[Step, ...] = ()
    tokenizer: Tokenizer = Whitespace()
    token_steps: tuple[Step, ...] = ()
    phrases: tuple[PhraseTable, ...] = ()
    on_empty: str = "drop"

    @property
    def splits_at_whitespace(self) -> bool:
        return type(self.tokenizer) in (UnicodeWords, Whitespace, WordsAndSymbols)

    @property
    def needs_whole_text(self) -> bool:
        """False where each run between whitespace can be taken alone, which lets a line be of any length."""
        return not self.splits_at_whitespace or any(type(step) is not Normalize for step in self.text_steps)

    def sentences(self, text: str) -> list[list[Any]]:
        sentences = [self.refine(self.tokenizer(part)).tokens for part in self.prepare(text)]
        for table in self.phrases:
            sentences = list(map(table, sentences))
        return sentences

    def prepare(self, text: str) -> list[str]:
        """Run the steps before the tokenizer. There is always at least one sentence."""
        parts = [text]
        for step in self.text_steps:
            parts = [part for before in parts for part in _results(step, step(before)) if part is not None]
        return parts or [""]

    def refine(self, words: list[Any], given: bool = False) -> Refined:
        """Run the steps after the tokenizer, with the gate before the first and after each."""
        emptied: dict[str, list[int]] = {}
        tokens, origins = words, None
        for step in (None, *self.token_steps):
            results = tokens if step is None else step._apply_to_all(_as_strings(step, tokens))
            may_be_integers = step is None or isinstance(step, Integers)
            if are_clean(results) and (may_be_integers or not results or type(results[0]) is str):
                tokens = results
                continue
            name = step._name if step else GIVEN if given else self.tokenizer._name
            may_drop = self.on_empty == "drop" or (step is not None and step._is_filter)
            kept, kept_origins = [], []
            for origin, before, result in zip(origins or itertools.count(), tokens, results, strict=False):
                for part in (result,) if step is None or type(result) is str else _results(step, result):
                    if (token := admit(part)) is not None:
                        kept.append(token)
                        kept_origins.append(origin)
                    elif may_drop:
                        emptied.setdefault(name, []).append(origin)
                    else:
                        raise empty_token_error(name, before)
            tokens, origins = kept, kept_origins
        return Refined(tokens, origins, emptied)


@public()
class Pipeline:
    """Steps on the whole text, then one tokenizer, then steps on each token, then any phrases.

    The default is `[Normalize(), UnicodeWords(), Lowercase()]`. A list without a tokenizer gets
    `UnicodeWords()`. Any callable is a step: it returns a string, a list of strings, or None to drop
    the token. It runs once for each distinct word, so its result must depend on its argument alone.
    """

    def __init__(
        self,
        steps: Iterable[Step | Callable[[str], object] | HoldsPhrases | PhraseTable] | None = None,
        *,
        on_empty: str = "drop",
    ) -> None:
        one_of("on_empty", on_empty, EMPTY_POLICIES)
        if steps is not None and (isinstance(steps, str) or not isinstance(steps, Iterable)):
            raise WrongTypeError(
                "Pipeline takes a list of steps, as in Pipeline([Whitespace(), Lowercase()])."
            )
        steps = [Normalize(), Lowercase()] if steps is None else steps
        self._rules = _arranged(list(map(_as_step, steps)), on_empty)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self._rules.text_steps, self._rules.tokenizer, *self._rules.token_steps)

    @property
    def on_empty(self) -> str:
        return self._rules.on_empty

    def __call__(self, text: str) -> list[Any]:
        """The tokens of a text."""
        return list(itertools.chain.from_iterable(self.sentences(text)))

    def sentences(self, text: str) -> list[list[Any]]:
        """The tokens of each sentence. Without `SplitSentences`, a text is one sentence."""
        if not isinstance(text, str):
            raise WrongTypeError(f"A pipeline takes one text as a string, not a {type(text).__name__}.")
        return self._rules.sentences(text)

    def then(self, *steps: Step | Callable[[str], object] | HoldsPhrases) -> "Pipeline":
        """A new pipeline with these steps added at the end."""
        return Pipeline([*self.steps, *self._rules.phrases, *steps], on_empty=self.on_empty)

    def supply(self, *functions: Callable[[str], object]) -> None:
        """Give a loaded pipeline its callables again, in their order."""
        places = {place: step for place, step in enumerate(self.steps) if isinstance(step, Function)}
        if len(functions) != len(places):
            names = [step.name for step in places.values()]
            raise SettingError(f"The pipeline's callables are {names}, and {len(functions)} were given.")
        supplied = list(self.steps)
        for (place, step), function in zip(places.items(), functions, strict=True):
            supplied[place] = new = dataclasses.replace(step, function=function, name="")
            if new.name != step.name:
                warn(f"The pipeline was saved with {step.name!r}, and now has {new.name!r} in its place.")
        self._rules = _arranged([*supplied, *self._rules.phrases], self.on_empty)

    def to_data(self) -> dict[str, Any]:
        """The steps as data that JSON can hold. Of a callable only the name is kept."""
        return {
            "steps": [step._to_data() for step in self.steps],
            "on_empty": self.on_empty,
            "phrases": [
                {
                    "delimiter": table.delimiter,
                    "connector_words": sorted(table.connector_words),
                    "scores": dict(table.scores),
                    **({"refused": flat_splits(table.refused)} if table.refused else {}),
                }
                for table in self._rules.phrases
            ],
        }

    @classmethod
    def from_data(
        cls, data: Mapping[str, Any], tensors: Mapping[str, np.ndarray] | None = None
    ) -> "Pipeline":
        try:
            pipeline = cls(_steps_in(data, tensors or {}), on_empty=data["on_empty"])
        except (KeyError, TypeError) as error:
            raise FormatError(
                f"The saved pipeline is incomplete, or from a later release: {error!r}. Upgrade the package."
            ) from error
        if names := [step.name for step in pipeline.steps if isinstance(step, Function)]:
            warn(
                f"The pipeline had Python callables, which are not saved: {', '.join(names)}. It refuses raw "
                f"text until you give them again with {advice('model.pipeline.supply(...)', '--supply')}.",
                UnsavedFunctionWarning,
            )
        return pipeline

    def __getstate__(self) -> dict[str, Any]:
        """As `to_data`, with the callables themselves and any attributes of the user's own."""
        data = self.to_data()
        for step, saved in zip(self.steps, data["steps"], strict=True):
            if isinstance(step, Function):
                saved["function"] = step.function
        own = {name: value for name, value in vars(self).items() if name != "_rules"}
        return own | {"_data": data, "on_empty": self.on_empty}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(upgrade_pipeline_state(state))
        Pipeline.__init__(self, _steps_in(state.pop("_data"), {}), on_empty=state.pop("on_empty"))
        vars(self).update(state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(step._name for step in self.steps))

    def __repr__(self) -> str:
        shown = [step.name if type(step) is Function else repr(step) for step in self.steps]
        shown += [f"<{len(table.scores):,} phrases>" for table in self._rules.phrases]
        return f"Pipeline([{', '.join(shown)}])"


_Optional = TypeVar("_Optional", bound=Pipeline | None)


def rules_of(pipeline: Pipeline) -> TextRules:
    return pipeline._rules


def phrase_tables(pipeline: Pipeline | None) -> tuple[PhraseTable, ...]:
    return pipeline._rules.phrases if pipeline else ()


def have_same_steps(first: Pipeline, second: Pipeline) -> bool:
    """Whether the two spell words alike before phrases are joined, as far as saved data can tell.

    Removing markup changes no word, so one of them may do so alone.
    """
    pair = settled_like(first, second), settled_like(second, first)
    one, other = ([s._to_data() for s in each.steps if type(s) is not StripMarkup] for each in pair)
    return one == other


def with_tokenizer(pipeline: Pipeline, tokenizer: Tokenizer) -> Pipeline:
    changed = copy.copy(pipeline)
    changed._rules = pipeline._rules._replace(tokenizer=tokenizer)
    return changed


def settled_like(pipeline: _Optional, other: _Optional) -> _Optional:
    """The pipeline, with the other's rule for unspaced scripts if it has none. For None, the other."""
    if pipeline is None or other is None:
        return pipeline or other
    own, theirs = pipeline._rules.tokenizer, other._rules.tokenizer
    is_settled = own == UnicodeWords() and type(theirs) is UnicodeWords and theirs.unspaced
    return cast(_Optional, with_tokenizer(pipeline, theirs)) if is_settled else pipeline


def pack_pipeline(pipeline: Pipeline | None) -> tuple[dict[str, Any] | None, dict[str, np.ndarray]]:
    """What `Pipeline.from_data` takes. Long lists of phrases are tensors, since a file's header is small."""
    if pipeline is None:
        return None, {}
    data, tensors = pipeline.to_data(), {}
    for number, table in enumerate(data["phrases"]):
        if len(table["scores"]) > _PHRASES_IN_HEADER:
            scores = table.pop("scores")
            text = "".join(scores).encode("utf-8", "surrogatepass")
            tensors[f"pipeline.{number}.text"] = np.frombuffer(text, np.uint8)
            tensors[f"pipeline.{number}.lengths"] = np.array(list(map(len, scores)), np.int64)
            tensors[f"pipeline.{number}.scores"] = np.array(list(scores.values()), np.float64)
        if len(table.get("refused", ())) > _PHRASES_IN_HEADER:
            tensors |= pack_keys(f"pipeline.{number}.refused", table["refused"])
            table["refused"] = None
    return data, tensors


def admit(token: object) -> str | int | None:
    """The token as a plain string or integer, or None where it is empty. Every token passes this gate."""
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


def empty_token_error(step: str, token: object) -> InputError:
    cause = "A token is empty" if step == GIVEN else f"The step {step} emptied the token {token!r:.60}"
    raising, dropping = setting("on_empty", "raise"), setting("on_empty", "drop")
    return InputError(f"{cause}, under {raising}. With {dropping} it is dropped and counted.")


def _as_step(step: Any) -> Any:
    if isinstance(step, type) and issubclass(step, Step):
        raise WrongTypeError(f"A step is an instance: write {step.__name__}() with its brackets.")
    if isinstance(step, HoldsPhrases):
        return step._phrase_table()
    is_built_in = isinstance(step, PhraseTable) or type(step) in BUILT_IN_STEPS.values()
    return step if is_built_in else Function(step)


def _arranged(steps: list[Any], on_empty: str) -> TextRules:
    phrases = tuple(step for step in steps if isinstance(step, PhraseTable))
    steps = steps[: len(steps) - len(phrases)]
    if any(isinstance(step, PhraseTable) for step in steps):
        raise SettingError("Phrases must come after all other steps of a pipeline.")
    places = [place for place, step in enumerate(steps) if isinstance(step, Tokenizer)]
    if len(places) > 1:
        raise SettingError(f"A pipeline has one tokenizer, not {[steps[p]._name for p in places]}.")
    if places:
        place = places[0]
    else:
        place = max((n + 1 for n, step in enumerate(steps) if not step._takes_tokens), default=0)
        while place < len(steps) and isinstance(steps[place], Normalize):
            place += 1
        steps.insert(place, UnicodeWords())
    rules = TextRules(tuple(steps[:place]), steps[place], tuple(steps[place + 1 :]), phrases, on_empty)
    for step in rules.text_steps:
        if not step._takes_text:
            raise SettingError(f"{step._name} works on tokens: put it after the tokenizer.")
    for step in rules.token_steps:
        if not step._takes_tokens:
            raise SettingError(f"{step._name} works on whole texts: put it before the tokenizer.")
    if any(isinstance(step, Integers) for step in rules.token_steps[:-1]):
        raise SettingError("Integers must be the last step of a pipeline.")
    for step in itertools.takewhile(lambda step: not isinstance(step, Function), rules.token_steps):
        if isinstance(step, StopWords) and rules.splits_at_whitespace:
            step._check_against(rules.tokenizer)
    return rules


def _results(step: Step, result: Any) -> list[str | None]:
    """What a step returned, as a list."""
    parts = list(result) or [None] if isinstance(result, list | tuple | Iterator) else [result]
    if not all(part is None or isinstance(part, str) for part in parts):
        raise WrongTypeError(
            f"The step {step._name} returned {result!r:.60}. A step returns a string, a list of strings, "
            "or None to drop the token."
        )
    return parts


def _as_strings(step: Step, tokens: list[Any]) -> list[str]:
    if int not in set(map(type, tokens)):
        return tokens
    if isinstance(step, Integers):
        return list(map(str, tokens))
    raise WrongTypeError(f"The step {step._name} needs text, and the tokens are integers. Leave it out.")


def _steps_in(data: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> list[Step | PhraseTable]:
    steps = map(upgrade_step, data["steps"])
    made: list[Step | PhraseTable] = [BUILT_IN_STEPS[step.pop("step")]._from_data(step) for step in steps]
    for number, table in enumerate(data["phrases"]):
        scores = table["scores"] if "scores" in table else _unpack_scores(number, tensors)
        if (refused := table.get("refused", ())) is None:
            refused = unpack_keys(f"pipeline.{number}.refused", tensors)
        connectors = frozenset(table["connector_words"])
        made.append(PhraseTable(dict(scores), connectors, table["delimiter"], refused=splits_from(refused)))
    return made


def _unpack_scores(number: int, tensors: Mapping[str, np.ndarray]) -> dict[str, float]:
    text = tensors[f"pipeline.{number}.text"].tobytes().decode("utf-8", "surrogatepass")
    offsets = [0, *np.cumsum(tensors[f"pipeline.{number}.lengths"]).tolist()]
    phrases = (text[start:stop] for start, stop in itertools.pairwise(offsets))
    return dict(zip(phrases, tensors[f"pipeline.{number}.scores"].tolist(), strict=True))
