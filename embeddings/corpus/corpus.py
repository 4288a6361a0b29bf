"""Corpus: raw text, wherever it is, with the way to read it."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from embeddings._checks import one_of
from embeddings._messages import advice
from embeddings._public import public
from embeddings._types import PathLike
from embeddings.corpus.arrays import temporary_file, temporary_space
from embeddings.corpus.encoder import collect, files_of, plan_reading
from embeddings.corpus.reading import Input, Readable, Source, TextSettings, decode
from embeddings.corpus.sources.files import Files, Saved, WholeFiles, file_source, find_files
from embeddings.corpus.sources.memory import Texts
from embeddings.corpus.sources.table_rows import DocumentColumns, frame_source
from embeddings.errors import SettingError, WrongTypeError
from embeddings.io.atomic import check_writable
from embeddings.io.output_guard import CORPUS
from embeddings.io.tables.open_table import TABLE_FORMATS, ReadOptions
from embeddings.text import Pattern, Pipeline, Whitespace
from embeddings.text.pipeline import EMPTY_POLICIES

Columns = str | int | Sequence[str | int] | None
_FLAGS = {"format": "--input-format", "header": "--no-header", "pipeline": "A flag for tokens"}
_COLUMNS = "text tags group_by where"


@public()
class Corpus(Readable):
    """Documents from files or a pandas table, tokenized by a pipeline.

    `source` is a path, a folder, a glob, a URL, "-" for standard input or an open file; a list of
    those; a DataFrame or Series; or a file that `save` wrote. The format, the compression and the
    encoding are detected. docs/input.md describes each setting.

    `where` keeps the rows whose columns have a value, or one of a list. With `group_by` the table is a log:
    each group of rows is a document, tagged with the group, whose tokens are its `text` cells by `order_by`.

    Iterating gives each document's tokens, as a TaggedDocument where it has tags of its own.
    """

    def __init__(
        self,
        source: Any,
        *,
        text: Columns = None,
        tags: Columns = None,
        group_by: Columns = None,
        order_by: Columns = None,
        where: Mapping[Any, Any] | None = None,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: Any = None,
        format: str | None = None,
        encoding: str | None = None,
        errors: str = "strict",
        delimiter: str | None = None,
        header: bool = True,
        on_error: str = "raise",
        on_empty: str | None = None,
        temp_dir: PathLike | None = None,
    ) -> None:
        one_of("format", format, (None, "lines", "files", *TABLE_FORMATS, "npy"))
        one_of("on_empty", on_empty, (None, *EMPTY_POLICIES))
        whole, columns = format == "files", _columns(text, tags, group_by, order_by, where)
        options = ReadOptions(
            None if whole else format, encoding, errors, delimiter, bool(header), on_error, temp_dir
        )
        if temp_dir is not None:
            with temporary_space(temp_dir):
                temporary_file(self, temp_dir).close()
        settings = TextSettings(True, _pipeline(pipeline, pretokenized), _stages(phrases), on_empty, temp_dir)
        if columns.group_by and settings.phrases and not settings.pipeline:
            # Phrases are stored in a pipeline, which must then take a cell whole when it meets one again.
            settings = settings._replace(pipeline=Pipeline([Pattern("(?s).+")]))
        given: dict[str, Any] = {**columns._asdict(), "pipeline": pipeline or pretokenized}
        given |= {"format": format, "encoding": encoding, "errors": errors != "strict"}
        given |= {"delimiter": delimiter, "header": not header}
        found: Source
        if hasattr(source, "iloc") or hasattr(source, "to_frame"):
            _refuse(given, "a pandas table", "format encoding errors delimiter header")
            found = frame_source(source, columns, on_error, temp_dir)
        elif isinstance(found := file_source(find_files(source), columns, options, whole), Saved):
            _refuse(given, "a saved corpus", f"{_COLUMNS} format encoding delimiter header pipeline")
        elif format in ("lines", "files", "npy"):
            _refuse(
                given,
                advice(f"format={format!r}", f"--input-format {format}"),
                f"{_COLUMNS} delimiter header",
            )
        elif format in ("jsonl", "parquet"):
            _refuse(given, advice(f"format={format!r}", f"--input-format {format}"), "delimiter header")
        self._hold(found, settings)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[Any],
        tags: Iterable[Any] | None = None,
        *,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: Any = None,
        on_empty: str | None = None,
        temp_dir: PathLike | None = None,
    ) -> "Corpus":
        """Raw strings, or token lists, from any iterable. `tags` has a tag or a list of tags for each."""
        for name, values in (("texts", texts), ("tags", () if tags is None else tags)):
            if hasattr(values, "columns"):  # iterating over it would give the names of its columns
                raise WrongTypeError(f"{name} is a table. Pass one column of it, or use Corpus(frame).")
            if isinstance(values, str | bytes) or not isinstance(values, Iterable):
                raise WrongTypeError(f"{name} has an item for each document: write {name}=[{values!r:.60}].")
        tokenizing = {"pipeline": pipeline, "pretokenized": pretokenized, "phrases": phrases}
        corpus = cls([], **tokenizing, on_empty=on_empty, temp_dir=temp_dir)
        corpus._hold(Texts(texts, tags), corpus._input.settings)
        return corpus

    def save(self, path: PathLike) -> None:
        """Read and tokenize the corpus, and store the result. `Corpus(path)` opens it without parsing."""
        check_writable(path, files_of(self), [CORPUS])
        collect(plan_reading(self, None)).save(path)

    def __repr__(self) -> str:
        return f"<Corpus of {self._input.source}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_recipe" in state:
            self._hold(_source_in_first_release(vars(self)), vars(self).pop("_recipe"))

    def _hold(self, source: Source, settings: TextSettings) -> None:
        self._input, self._is_one_shot = Input(source, settings), source.is_one_shot

    def _as_input(self) -> Input:
        return self._input

    def _documents(self) -> Iterator[Any]:
        plan = plan_reading(self._input, None)  # not self: a subclass's own __iter__ may be what called this
        yield from decode(plan.pieces(), plan.scanner.lexicon)


def _refuse(given: dict[str, Any], what: str, names: str) -> None:
    for name in names.split():
        if given[name]:
            setting = advice(f"The {name} setting", _FLAGS.get(name, "--" + name.replace("_", "-")))
            raise SettingError(f"{setting} does not apply to {what}. Leave it out.")


def _source_in_first_release(state: dict[str, Any]) -> Source:
    """Takes the attributes that made the source out of an unpickled state."""
    old, texts, frame, files, is_saved = map(
        state.pop, ("_settings", "_texts", "_frame", "_files", "_is_saved")
    )
    columns, whole = DocumentColumns(old.text, old.tags), old.format == "files"
    if texts or frame is not None:
        return Texts(*texts) if texts else frame_source(frame, columns, old.on_error)
    _, *others = (getattr(old, field.name) for field in dataclasses.fields(ReadOptions))
    kind = Saved if is_saved else WholeFiles if whole else Files
    return kind(files, columns, ReadOptions(None if whole else old.format, *others))


def _columns(
    text: Columns, tags: Columns, group_by: Columns, order_by: Columns, where: Any
) -> DocumentColumns:
    columns = DocumentColumns(
        _names(text), _names(tags), group_by=_names(group_by), order_by=_names(order_by)
    )
    if columns.order_by and not columns.group_by:
        raise SettingError("order_by= orders the rows of each group. Give group_by= too, or leave it out.")
    if where is None:
        return columns
    from embeddings.io.tables.where import conditions_from

    return columns._replace(where=conditions_from(where))


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return tuple(map(str, columns)) if isinstance(columns, list | tuple) else (str(columns),)


def _pipeline(pipeline: Any, pretokenized: bool) -> Pipeline | None:
    if pipeline is not None and pretokenized:
        raise SettingError(
            "Give pipeline or pretokenized, not both. Pipeline([Whitespace(), ...]) does both."
        )
    if pipeline is not None and not isinstance(pipeline, Pipeline):
        raise WrongTypeError(
            f"pipeline must be a Pipeline, not {pipeline!r:.60}. Write Pipeline([step, ...]), or "
            "Pipeline([Segmenter(function)]) for a tokenizer of your own."
        )
    return Pipeline([Whitespace()]) if pretokenized else pipeline


def _stages(phrases: Any) -> tuple[Any, ...]:
    """A table for phrases that are known already, and a Phrases for those to be found in the corpus."""
    if phrases is None or phrases is False:
        return ()
    if isinstance(phrases, list | tuple):
        return tuple(stage for item in phrases for stage in _stages(item))
    from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases  # loads the compiler

    phrases = Phrases() if phrases is True else phrases
    if not isinstance(phrases, Phrases | FrozenPhrases):
        raise WrongTypeError(f"phrases must be True, a Phrases or a FrozenPhrases, not {phrases!r:.60}.")
    is_blank = isinstance(phrases, Phrases) and not phrases.corpus_word_count
    return (phrases if is_blank else phrases._as_stage(),)
