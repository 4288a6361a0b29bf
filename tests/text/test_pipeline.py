import json
import pickle

import pytest

from embeddings import Pipeline, text
from embeddings.errors import (
    EmbeddingsWarning,
    FormatError,
    InputError,
    SettingError,
    StateError,
    WrongTypeError,
)
from tests.pickles import PUBLIC_MODULES, modules_named_by


def reloaded(pipeline):
    return Pipeline.from_data(json.loads(json.dumps(pipeline.to_data())))


def test_built_in_steps_are_saved_as_data():
    pipeline = Pipeline(
        [
            *(text.StripMarkup(), text.SplitSentences(), text.Normalize("NFC"), text.Pattern(r"\S+")),
            *(text.Lowercase(turkish=True), text.CaseFold(), text.StripAccents(), text.StripPunctuation()),
            *(
                text.FoldNumbers("N"),
                text.Length(1, 9),
                text.Keep(".+"),
                text.Drop("x"),
                text.StopWords(["a"]),
            ),
        ],
        on_empty="raise",
    )
    for copy in (reloaded(pipeline), pickle.loads(pickle.dumps(pipeline))):
        assert copy == pipeline
        assert copy.sentences("<p>A Café, x. In 1999</p>") == [["cafe"], ["ın", "N"]]


def test_a_pickle_names_only_public_modules():
    pipeline = Pipeline([text.Pattern(r"\S+"), text.Drop("x"), text.StopWords(), ascii])
    assert pipeline("x the café") == [r"'caf\xe9'"]
    for held in (pipeline, pipeline.steps, Pipeline(), text.Segmenter(list)):
        assert modules_named_by(held) <= PUBLIC_MODULES and pickle.loads(pickle.dumps(held)) == held


def test_a_loaded_pipeline_asks_for_its_callables():
    with pytest.warns(EmbeddingsWarning, match="not saved: split, upper"):
        loaded = reloaded(Pipeline([text.Segmenter(str.split), str.upper]))
    with pytest.raises(StateError, match="'split'.*supply"):
        loaded("a b")
    with pytest.raises(SettingError, match="1 were given"):
        loaded.supply(str.split)
    loaded.supply(str.split, str.upper)
    assert loaded("a b") == ["A", "B"]
    with pytest.warns(EmbeddingsWarning, match="saved with 'upper', and now has 'title'"):
        loaded.supply(str.split, str.title)


def test_a_step_of_a_later_release_is_refused():
    with pytest.raises(FormatError, match="Upgrade"):
        Pipeline.from_data(Pipeline().to_data() | {"steps": [{"step": "Translate"}]})


@pytest.mark.parametrize("result", ["", " \t", "\u00a0", None, [], [""]])
def test_an_emptied_token_is_dropped_or_raised(result):
    def wipe(token):
        return result if token == "b" else token

    assert Pipeline([wipe])("a b c") == ["a", "c"]
    with pytest.raises(InputError, match="wipe emptied the token 'b'"):
        Pipeline([wipe], on_empty="raise")("a b c")


def test_filters_may_drop_where_emptying_is_an_error():
    assert Pipeline([text.StopWords(), text.Length(2)], on_empty="raise")("the x cat") == ["cat"]


def test_a_callable_may_split_a_token():
    assert Pipeline().then(lambda token: token.split("_"), str.upper)("a_b c") == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Pipeline([text.Lowercase]), WrongTypeError, "brackets"),
        (lambda: Pipeline(text.Lowercase()), WrongTypeError, "list of steps"),
        (lambda: Pipeline(["lower"]), WrongTypeError, "callable"),
        (lambda: Pipeline([text.Whitespace(), text.UnicodeWords()]), SettingError, "one tokenizer"),
        (lambda: Pipeline([text.Length(), text.Whitespace()]), SettingError, "after the tokenizer"),
        (lambda: Pipeline().then(text.StripMarkup()), SettingError, "before the tokenizer"),
        (lambda: Pipeline([text.Integers(), text.Length()]), SettingError, "last step"),
        (lambda: Pipeline([len])("a"), WrongTypeError, "len returned 1"),
        (lambda: Pipeline([text.Segmenter(str.lower)])("ab"), WrongTypeError, "list of words"),
        (lambda: text.Keep("("), SettingError, "not a regular expression"),
        (lambda: text.Length(3, 2), SettingError, "max"),
        (lambda: text.StopWords("german"), SettingError, "collection"),
    ],
)
def test_mistakes_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
