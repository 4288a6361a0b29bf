"""The table of settings, the registry and the constructors agree."""

import inspect

import pytest

from embeddings import FastText, Word2Vec
from embeddings.errors import SettingError
from embeddings.models.kinds import KINDS
from embeddings.models.settings import OPTIONS, SETTINGS
from tests.training.samples import Unread


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_signatures_defaults_are_those_that_the_shell_shows(kind):
    """None in a signature leaves the choice to the model."""
    for name, parameter in inspect.signature(kind.model_class()).parameters.items():
        if name in SETTINGS and parameter.default is not None:
            assert kind.takes(name) and parameter.default == kind.defaults.get(
                name, SETTINGS[name].default
            ), name


def test_some_kind_takes_each_setting():
    assert [name for name in SETTINGS if not any(kind.takes(name) for kind in KINDS.values())] == OPTIONS


def test_an_attribute_that_is_another_kinds_setting_is_the_programs_own(tmp_path):
    model = Word2Vec([["a", "b"] * 9], sample=0)
    model.start, model.device = "Monday", "mine"
    model.train([["a", "b"]])
    model.save(tmp_path / "m.emb")
    loaded = Word2Vec.load(tmp_path / "m.emb")
    assert (loaded.start, loaded.device) == ("Monday", "mine")


@pytest.mark.parametrize(
    "settings",
    [
        {"validate_every": 1e-9, "validation": len},
        {"validate_every": 1e300, "validation": len},
        {"max_n": 10**6},
    ],
    ids=str,
)
def test_a_size_past_its_limit_is_refused_before_reading(settings):
    with pytest.raises(SettingError, match=f"{next(iter(settings))} must be .* from"):
        FastText(Unread(), **settings)
