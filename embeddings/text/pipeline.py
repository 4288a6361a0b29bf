"""The pipeline: from a raw text to its tokens."""

import copy
import dataclasses
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from embeddings._checks import one_of
from embeddings.errors import EmbeddingsWarning, FormatError, SettingError, WrongTypeError
from embeddings.text import documents, steps, tokenizers
from embeddings.text.gate import EMPTY_POLICIES, GIVEN, admit, are_clean, empty_token_error
from embeddings.text.joining import PhraseTable
from embeddings.text.steps import Function, Integers, Lowercase, Normalize, Step
from embeddings.text.tokenizers import Tokenizer, UnicodeWords, Whitespace

_SAVED_STEPS = {
    name: kind
    for module in (documents, steps, tokenizers)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Step)
}


class Refined(NamedTuple):
    """What the token steps made of a list of words."""

    tokens: list[Any]
    origins: list[int] | None  # the position of each token's word; None where that is its own position
    emptied: dict[str, list[int]]  # for each step, the positions of the words in which it emptied a token


class Pipeline:
    """Steps on the whole text, then one tokenizer, then steps on each token, then any phrases.

    The default is `[Normalize(), UnicodeWords(), Lowercase()]`. A list without a tokenizer gets
    `UnicodeWords()`. Any callable is a step: it returns a string, a list of strings, or None to drop
    the token. It runs once for each distinct word, so its result must depend on its argument alone.
    """

    def __init__(self, steps: Iterable[Any] | None = None, *, on_empty: str = "drop") -> None:
        self.on_empty = one_of("on_empty", on_empty, EMPTY_POLICIES)
        if steps is not None and (isinstance(steps, str) or not isinstance(steps, Iterable)):
            raise WrongTypeError(
                "Pipeline takes a list of steps, as in Pipeline([Whitespace(), Lowercase()])."
            )
        given = [_as_step(step) for step in ([Normalize(), Lowercase()] if steps is None else steps)]
        self._phrases = tuple(step for step in given if isinstance(step, PhraseTable))
        others = given[: len(given) - len(self._phrases)]
        if any(isinstance(step, PhraseTable) for step in others):
            raise SettingError("Phrases must come after all other steps of a pipeline.")
        self._arrange(others)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self._text_steps, self._tokenizer, *self._token_steps)

    def __call__(self, text: str) -> list[Any]:
        """The tokens of a text."""
        return list(itertools.chain.from_iterable(self.sentences(text)))

    def sentences(self, text: str) -> list[list[Any]]:
        """The tokens of each sentence. Without `SplitSentences`, a text is one sentence."""
        if not isinstance(text, str):
            raise WrongTypeError(f"A pipeline takes one text as a string, not a {type(text).__name__}.")
        sentences = [self._refine(self._tokenizer(part)).tokens for part in self._prepare(text)]
        for table in self._phrases:
            sentences = list(map(table, sentences))
        return sentences

    def then(self, *steps: Any) -> "Pipeline":
        """A new pipeline with these steps added at the end."""
        return Pipeline([*self.steps, *self._phrases, *steps], on_empty=self.on_empty)

    def supply(self, *functions: Callable[[str], Any]) -> None:
        """Give a loaded pipeline its callables again, in their order."""
        places = {place: step for place, step in enumerate(self.steps) if isinstance(step, Function)}
        if len(functions) != len(places):
            names = [step.name for step in places.values()]
            raise SettingError(f"The pipeline's callables are {names}, and {len(functions)} were given.")
        supplied = list(self.steps)
        for (place, step), function in zip(places.items(), functions, strict=True):
            supplied[place] = new = dataclasses.replace(step, function=function, name="")
            if new.name != step.name:
                message = f"The pipeline was saved with {step.name!r}, and now has {new.name!r} in its place."
                warnings.warn(message, EmbeddingsWarning, stacklevel=2)
        self._arrange(supplied)

    def to_data(self) -> dict[str, Any]:
        """The steps as data that JSON can hold. Of a callable only the name is kept."""
        return {
            "steps": [step._to_data() for step in self.steps],
            "on_empty": self.on_empty,
            "phrases": [
                {"delimiter": table.delimiter, "connector_words": sorted(table.connector_words)}
                | ({"scores": table.scores} if _fits_header(table) else {})
                for table in self._phrases
            ],
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any], tensors: Mapping[str, Any] | None = None) -> "Pipeline":
        try:
            made: list[Any] = [
                _SAVED_STEPS[step["step"]](**{name: step[name] for name in step if name != "step"})
                for step in data["steps"]
            ]
            for number, table in enumerate(data["phrases"]):
                scores = table["scores"] if "scores" in table else _unpack_scores(number, tensors or {})
                made.append(
                    PhraseTable(dict(scores), frozenset(table["connector_words"]), table["delimiter"])
                )
            pipeline = cls(made, on_empty=data["on_empty"])
        except (KeyError, TypeError) as error:
            raise FormatError(
                f"The saved pipeline is incomplete, or from a later release: {error!r}. Upgrade the package."
            ) from error
        if names := [step.name for step in pipeline.steps if isinstance(step, Function)]:
            warnings.warn(
                f"The pipeline had Python callables, which are not saved: {', '.join(names)}. It refuses raw "
                "text until you give them again with model.pipeline.supply(...).",
                EmbeddingsWarning,
                stacklevel=2,
            )
        return pipeline

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(step._name for step in self.steps))

    def __repr__(self) -> str:
        shown = [step.name if type(step) is Function else repr(step) for step in self.steps]
        shown += [f"<{len(table.scores):,} phrases>" for table in self._phrases]
        return f"Pipeline([{', '.join(shown)}])"

    def _to_tensors(self) -> dict[str, np.ndarray]:
        tensors = {}
        for number, table in enumerate(self._phrases):
            if not _fits_header(table):
                text = "".join(table.scores).encode("utf-8", "surrogatepass")
                tensors[f"pipeline.{number}.text"] = np.frombuffer(text, np.uint8)
                tensors[f"pipeline.{number}.lengths"] = np.array(list(map(len, table.scores)), np.int64)
                tensors[f"pipeline.{number}.scores"] = np.array(list(table.scores.values()), np.float64)
        return tensors

    def _arrange(self, steps: list[Any]) -> None:
        places = [place for place, step in enumerate(steps) if isinstance(step, Tokenizer)]
        if len(places) > 1:
            raise SettingError(f"A pipeline has one tokenizer, not {[steps[p]._name for p in places]}.")
        if not places:
            early = [n for n, step in enumerate(steps) if not step._takes_tokens]
            place = max(early, default=-1) + 1
            while place < len(steps) and isinstance(steps[place], Normalize):
                place += 1
            steps, places = [*steps[:place], UnicodeWords(), *steps[place:]], [place]
        self._text_steps, self._token_steps = tuple(steps[: places[0]]), tuple(steps[places[0] + 1 :])
        self._tokenizer = steps[places[0]]
        for step in self._text_steps:
            if not step._takes_text:
                raise SettingError(f"{step._name} works on tokens: put it after the tokenizer.")
        for step in self._token_steps:
            if not step._takes_tokens:
                raise SettingError(f"{step._name} works on whole texts: put it before the tokenizer.")
        if any(isinstance(step, Integers) for step in self._token_steps[:-1]):
            raise SettingError("Integers must be the last step of a pipeline.")

    def _changed(self, **attributes: Any) -> "Pipeline":
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _has_steps_of(self, other: "Pipeline") -> bool:
        """Whether the two tokenize alike, as far as saved data can tell."""
        return [step._to_data() for step in self.steps] == [step._to_data() for step in other.steps]

    @property
    def _splits_at_whitespace(self) -> bool:
        return type(self._tokenizer) in (UnicodeWords, Whitespace)

    @property
    def _needs_whole_text(self) -> bool:
        """False where each run between whitespace can be taken alone, which lets a line be of any length."""
        return not self._splits_at_whitespace or any(type(step) is not Normalize for step in self._text_steps)

    def _prepare(self, text: str) -> list[str]:
        """Run the steps before the tokenizer. There is always at least one sentence."""
        parts = [text]
        for step in self._text_steps:
            parts = [part for before in parts for part in _results(step, step(before)) if part is not None]
        return parts or [""]

    def _refine(self, words: list[Any], given: bool = False) -> Refined:
        """Run the steps after the tokenizer, with the gate before the first and after each."""
        emptied: dict[str, list[int]] = {}
        tokens, origins = words, None
        for step in (None, *self._token_steps):
            results = tokens if step is None else step._apply_to_all(_as_strings(step, tokens))
            if are_clean(results) and (
                step is None or isinstance(step, Integers) or _starts_as_text(results)
            ):
                tokens = results
                continue
            name = step._name if step else GIVEN if given else self._tokenizer._name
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


def _as_step(step: Any) -> Any:
    if isinstance(step, type) and issubclass(step, Step):
        raise WrongTypeError(f"A step is an instance: write {step.__name__}() with its brackets.")
    if hasattr(step, "_phrase_table"):  # Phrases and FrozenPhrases, which this package cannot import
        return step._phrase_table()
    is_built_in = isinstance(step, PhraseTable) or type(step) in _SAVED_STEPS.values()
    return step if is_built_in else Function(step)


def _results(step: Step, result: Any) -> list[str | None]:
    """What a step returned, as a list."""
    parts = list(result) or [None] if isinstance(result, list | tuple | Iterator) else [result]
    if not all(part is None or isinstance(part, str) for part in parts):
        raise WrongTypeError(
            f"The step {step._name} returned {result!r:.60}. A step returns a string, a list of strings, "
            "or None to drop the token."
        )
    return parts


def _starts_as_text(tokens: list[Any]) -> bool:
    return not tokens or type(tokens[0]) is str


def _as_strings(step: Step, tokens: list[Any]) -> list[str]:
    if int not in set(map(type, tokens)):
        return tokens
    if isinstance(step, Integers):
        return list(map(str, tokens))
    raise WrongTypeError(f"The step {step._name} needs text, and the tokens are integers. Leave it out.")


def _fits_header(table: PhraseTable) -> bool:
    return len(table.scores) <= 1000


def _unpack_scores(number: int, tensors: Mapping[str, Any]) -> dict[str, float]:
    text = tensors[f"pipeline.{number}.text"].tobytes().decode("utf-8", "surrogatepass")
    offsets = [0, *np.cumsum(tensors[f"pipeline.{number}.lengths"]).tolist()]
    phrases = (text[start:stop] for start, stop in itertools.pairwise(offsets))
    return dict(zip(phrases, tensors[f"pipeline.{number}.scores"].tolist(), strict=True))
