"""Opening the corpora and phrases that releases 0.1.0 and 0.2.0 pickled."""

from typing import Any

_RECORD, _ROW = "types.SimpleNamespace", "embeddings._migrations_corpus.FormerTuple"
MOVED_MODULES = {"corpus.sources.lines": "corpus.lines", "corpus.phrase_counts": "corpus.phrases.counts"}
MOVED_NAMES = {
    "corpus.files.File": _ROW,
    "corpus.reading.Input": _RECORD,
    "corpus.reading.Recipe": _ROW,
    "corpus.reading.TaggedDocument": "embeddings.TaggedDocument",
    "corpus.reading.TextSettings": _ROW,
    "corpus.sources.lines.Lines": _RECORD,
    "corpus.sources.tables.DocumentColumns": _ROW,
    "tabular.opening.ReadOptions": _RECORD,
}


class FormerTuple(tuple[Any, ...]):
    """Stands in for a named tuple, which a pickle makes from its items."""

    def __new__(cls, *items: Any) -> "FormerTuple":
        return super().__new__(cls, items)


def upgrade_corpus(state: dict[str, Any]) -> dict[str, Any]:
    """Both releases pickled a Corpus's inner objects, where it now keeps what it was given.

    Release 0.2.0's sources unpickle as today's classes of the same names, but only their attributes are read.
    """
    if "_given" in state:
        return state
    state = dict(state)
    if "_recipe" in state:
        old, texts, frame, files = map(state.pop, ("_settings", "_texts", "_frame", "_files"))
        tokenizing, options, columns = state.pop("_recipe"), vars(old), {"text": old.text, "tags": old.tags}
        is_saved = state.pop("_is_saved")
    else:
        old = state.pop("_input")
        tokenizing, kind, held = old.settings, type(old.source).__name__, vars(old.source)
        texts = (held["texts"], held["tags"]) if kind == "Texts" else None
        frame, files, is_saved = held.get("frame"), held.get("files"), kind == "Saved"
        options = vars(held["options"]) if "options" in held else {"on_error": held.get("on_error", "raise")}
        options = options | {"format": "files"} if kind == "WholeFiles" else options
        names = "text", "tags", "guessed_text", "group_by", "order_by", "where"
        columns = dict(zip(names, held.get("columns", ()), strict=False))
    given = dict(zip(("pipeline", "phrases", "on_empty", "temp_dir"), tokenizing[1:], strict=True))
    reading = "format", "encoding", "errors", "delimiter", "header", "on_error"
    given |= columns | {name: options[name] for name in reading if name in options}
    if texts or frame is not None:
        given |= {"texts": texts} if texts else {"frame": frame}
    else:
        given |= {"files": list(map(tuple, files)), "is_saved": is_saved}
    return state | {"_given": given}
