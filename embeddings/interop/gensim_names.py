"""What conversion to and from gensim's objects shares."""

from typing import Any

from embeddings._checks import whole_number
from embeddings.models.kinds import KINDS
from embeddings.models.settings import check_setting

# Subclasses first: gensim's Doc2Vec and FastText are kinds of its Word2Vec.
GENSIM_CLASSES = ("Doc2Vec", "FastText", "Word2Vec", "KeyedVectors", "Phrases")
SCORERS = {"default": "original_scorer", "npmi": "npmi_scorer"}
CARRIED = "embeddings_notes"  # on gensim's vectors, as plain data: what ours know and they have no place for
NULL_WORD = "\0"  # gensim keeps dm_concat's padding among the words


def model_settings(kind: str, model: Any) -> dict[str, Any]:
    """The constructor's arguments for a model of either package."""
    names = KINDS[kind].attributes.keys() - {"row_rates", "max_waiting_words", "automatic"}  # gensim has none
    settings = {name: value for name in names if (value := vars(model).get(name)) is not None}
    settings["workers"] = check_setting("workers", settings.get("workers"))
    settings["seed"] = whole_number("seed", settings.get("seed", 1), 0) % 2**32
    if kind == "Doc2Vec":
        settings["dm"] = 1 - int(settings.pop("sg"))
    if kind == "FastText":
        settings = {name: settings[name] for name in settings.keys() - {"comment", "compute_loss"}}
        settings |= {name: getattr(model.wv, name) for name in KINDS[kind].arguments}
    return settings
