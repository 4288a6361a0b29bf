"""Corpus: raw text, wherever it is, with the way to read it."""

import copy
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from embeddings._checks import one_of
from embeddings._messages import advice, setting
from embeddings._migrations import upgrade_corpus
from embeddings._public import public
from embeddings._types import Key, PathLike, PathOrFile, TextsLike
from embeddings.corpus.arrays import check_temp_dir
from embeddings.corpus.encoder import encode, plan_reading
from embeddings.corpus.inputs import Input, Readable, Scan, Stage, TextSettings, files_of
from embeddings.corpus.scanner import Source
from embeddings.corpus.sources.files import Files, Saved, WholeFiles, is_saved_corpus
from embeddings.corpus.sources.finding import File, find_files
from embeddings.corpus.sources.memory import Texts, check_items
from embeddings.corpus.sources.table_rows import DocumentColumns, frame_source
from embeddings.errors import SettingError, WrongTypeError
from embeddings.io.output import check_writable
from embeddings.io.output_guard import CORPUS
from embeddings.io.tables.open_table import TABLE_FORMATS, ReadOptions
from embeddings.io.tables.times import check_time_format
from embeddings.io.tables.where import conditions_from
from embeddings.text import Pattern, Pipeline, Whitespace
from embeddings.text.joining import HoldsPhrases, PhraseTable
from embeddings.text.pipeline import EMPTY_POLICIES, phrase_tables

if TYPE_CHECKING:
    from pandas import DataFrame, Series

Columns = str | int | Sequence[str | int] | None
_FLAGS = {"format": "--input-format", "header": "--no-header", "pipeline": "A flag for tokens"}
_DEFAULTS: dict[str, tuple[object, ...]] = {"errors": ("strict",), "header": (True,)}
_OF_TABLES = ("text", "tags", "group_by", "where", "delimiter", "header")
_UNUSED_BY_FORMAT: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["lines", "files", "npy"], _OF_TABLES),
    **dict.fromkeys(["jsonl", "parquet"], ("delimiter", "header")),
}


@public()
class Corpus(Readable):
    """Documents from files or a pandas table, tokenized by a pipeline.

    `source` is a path, a folder, a glob, a URL, "-" for standard input or an open file; a list of
    those; a DataFrame or Series; or a file that `save` wrote. The format, the compression and the
    encoding are detected. docs/input.md describes each setting.

    `where` keeps the rows whose columns have a value, or one of a list. With `group_by` the table is a log:
    each group of rows is a document, tagged with the group, whose tokens are its `text` cells by `order_by`.
    `time_format` says how that column writes its times, in the codes of `strptime`, where it cannot be told.

    Iterating gives each document's tokens, as a TaggedDocument where it has tags of its own.
    """

    def __init__(
        self,
        source: "PathOrFile | Iterable[PathOrFile] | DataFrame | Series",
        *,
        text: Columns = None,
        tags: Columns = None,
        group_by: Columns = None,
        order_by: Columns = None,
        time_format: str | None = None,
        where: Mapping[str, object] | Mapping[int, object] | None = None,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: bool | HoldsPhrases | Sequence[bool | HoldsPhrases] | None = None,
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
        if time_format is not None:
            check_time_format(time_format)
        if temp_dir is not None:
            check_temp_dir(temp_dir)
        columns = {"text": text, "tags": tags, "group_by": group_by, "order_by": order_by}
        # Plain data, from which the readers are made. It is all that a pickle holds.
        self._given: dict[str, Any] = {
            **{name: _names(each) for name, each in columns.items()},
            "time_format": time_format,
            "where": () if where is None else conditions_from(where),
            "pipeline": _pipeline(pipeline, pretokenized),
            "phrases": _stages(phrases),
            **{"format": format, "encoding": encoding, "errors": errors, "delimiter": delimiter},
            **{"header": bool(header), "on_error": on_error, "on_empty": on_empty, "temp_dir": temp_dir},
        }
        if hasattr(source, "iloc") or hasattr(source, "to_frame"):
            self._change(frame=source)
        else:
            files = find_files(source)
            self._change(files=list(map(tuple, files)), is_saved=is_saved_corpus(files))
        _refuse_unused(self._given)

    @classmethod
    def from_texts(
        cls,
        texts: TextsLike,
        tags: Iterable[Key | Iterable[Key]] | None = None,
        *,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: bool | HoldsPhrases | Sequence[bool | HoldsPhrases] | None = None,
        on_empty: str | None = None,
        temp_dir: PathLike | None = None,
    ) -> "Corpus":
        """Raw strings, or token lists, from any iterable. `tags` has a tag or a list of tags for each."""
        check_items("texts", texts)
        check_items("tags", () if tags is None else tags)
        corpus = cls(
            [],
            pipeline=pipeline,
            pretokenized=pretokenized,
            phrases=phrases,
            on_empty=on_empty,
            temp_dir=temp_dir,
        )
        corpus._change(texts=(texts, tags))
        return corpus

    def save(self, path: PathLike) -> None:
        """Read and tokenize the corpus, and store the result. `Corpus(path)` opens it without parsing."""
        check_writable(path, files_of(self), [CORPUS])
        encode(self, tagged=None, workers=None).save(path)

    def __repr__(self) -> str:
        return f"<Corpus of {self._input.source}>"

    def __getstate__(self) -> dict[str, Any]:
        """Known phrases have no public class, so they are pickled as a pipeline of their own."""
        stages = [Pipeline([s]) if isinstance(s, PhraseTable) else s for s in self._given["phrases"]]
        state = {name: value for name, value in vars(self).items() if name != "_input"}
        return state | {"_given": self._given | {"phrases": tuple(stages)}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_corpus(state))

    @functools.cached_property
    def _input(self) -> Input:
        given = self._given
        stages = tuple(
            phrase_tables(each)[0] if isinstance(each, Pipeline) else each for each in given["phrases"]
        )
        pipeline = given["pipeline"]
        if given.get("group_by") and stages and not pipeline:
            # Phrases are stored in a pipeline, which must then take a cell whole when it meets one again.
            pipeline = Pipeline([Pattern("(?s).+")])
        return Input(
            _source(given), TextSettings(True, pipeline, stages, given["on_empty"], given["temp_dir"])
        )

    def _change(self, **changes: object) -> None:
        self._given = self._given | changes
        vars(self).pop("_input", None)
        self._is_one_shot = self._input.source.is_one_shot

    def _as_input(self) -> Input:
        return self._input

    def _scan(self, tagged: bool | None) -> Scan:
        # Not of self, since a subclass's own __iter__ may be what called this.
        plan = plan_reading(self._input, tagged)
        return plan.pieces(), plan.scanner.lexicon

    def _with_phrases(self, stage: Stage) -> Self:
        joined = copy.copy(self)
        joined._change(phrases=(*self._given["phrases"], stage))
        return joined


def _source(given: dict[str, Any]) -> Source:
    if "texts" in given:
        return Texts(*given["texts"])
    columns = DocumentColumns(**{name: given[name] for name in DocumentColumns._fields if name in given})
    reading = {
        field.name: given[field.name] for field in dataclasses.fields(ReadOptions) if field.name in given
    }
    is_whole = given.get("format") == "files"
    options = ReadOptions(**reading | {"format": None} if is_whole else reading)
    if "frame" in given:
        return frame_source(given["frame"], columns, options.on_error, options.temp_dir)
    kind = Saved if given["is_saved"] else WholeFiles if is_whole else Files
    return kind([File(*file) for file in given["files"]], columns, options)


def _refuse_unused(given: dict[str, Any]) -> None:
    for name, needed in (("order_by", "group_by"), ("time_format", "order_by")):
        if given[name] and not given[needed]:
            fix = f"Give {setting(needed, ...)} too, or leave it out."
            raise SettingError(f"{setting(name, ...)} is for the rows of a log. {fix}")
    format = given["format"]
    what, unused = advice(f"format={format!r}", f"--input-format {format}"), _UNUSED_BY_FORMAT.get(format, ())
    if "frame" in given:
        what, unused = "a pandas table", ("format", "encoding", "errors", "delimiter", "header")
    elif given["is_saved"]:
        what, unused = "a saved corpus", (*_OF_TABLES, "format", "encoding", "pipeline")
    for name in unused:
        if given[name] not in _DEFAULTS.get(name, (None, ())):
            named = advice(f"The {name} setting", _FLAGS.get(name) or setting(name))
            raise SettingError(f"{named} does not apply to {what}. Leave it out.")


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return tuple(map(str, columns)) if isinstance(columns, list | tuple) else (str(columns),)


def _pipeline(pipeline: object, pretokenized: bool) -> Pipeline | None:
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


def _stages(phrases: object) -> tuple[Stage, ...]:
    """A table for phrases that are known already, and a Phrases for those to be found in the corpus."""
    if phrases is None or phrases is False:
        return ()
    if isinstance(phrases, list | tuple):
        return tuple(stage for item in phrases for stage in _stages(item))
    from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases  # loads the compiler

    phrases = Phrases() if phrases is True else phrases
    if not isinstance(phrases, Phrases | FrozenPhrases):
        raise WrongTypeError(f"phrases must be True, a Phrases or a FrozenPhrases, not {phrases!r:.60}.")
    if isinstance(phrases, Phrases) and not phrases.corpus_word_count:
        return (phrases,)
    return (phrases._as_stage(),)
