"""Which corpora the workers read for themselves, and how those are divided among them."""

import functools
from collections.abc import Callable
from typing import Any

from embeddings.corpus.inputs import Input, TextSettings, input_of
from embeddings.corpus.sources.memory import Texts, TokenLists
from embeddings.corpus.sources.source import Source
from embeddings.corpus.sources.table_rows import DaskFrame, Frame, columns_for_parts


def is_read_by_workers(given: Any) -> bool:
    """Files and Dask collections are. What lives in this process is encoded here, and then sent."""
    source = input_of(given).source
    return source.is_portable or _collection(source) is not None


def file_parts(given: Any, count: int) -> list[Input]:
    """Up to `count` inputs that hold the same documents, in order. Each numbers its own from 0.

    Phrases that have yet to be learned need the whole corpus, which then stays one part.
    """
    taken = input_of(given)
    return [
        Input(part, taken.settings) for part in taken.source.split(1 if taken.settings.must_learn else count)
    ]


def partitions(given: Any) -> tuple[list[Any], Callable[[Any], Input]] | None:
    """For a Dask collection: its delayed partitions, and what makes an input of one once it is computed."""
    taken = input_of(given)
    if (found := _collection(taken.source)) is None:
        return None
    collection, make_source = found
    if isinstance(source := taken.source, DaskFrame):
        columns = columns_for_parts(source.tables(), source.columns, str(source))
        make_source = functools.partial(make_source, columns=columns, on_error=source.on_error)
    if taken.settings.must_learn:
        collection = collection.repartition(npartitions=1)
    return collection.to_delayed(), functools.partial(_input_from, make_source, taken.settings)


def _collection(source: Source) -> tuple[Any, Callable[..., Source]] | None:
    if isinstance(source, DaskFrame):  # a group may span partitions, so a log is gathered here
        return None if source.columns.group_by else (source.frame, Frame)
    if isinstance(source, Texts) and source.tags is None and hasattr(source.texts, "to_delayed"):
        return source.texts, Texts
    if isinstance(source, TokenLists) and hasattr(lists := source.lists, "to_delayed"):
        is_bag = not hasattr(lists, "columns") and not hasattr(lists, "dtype")
        return (lists, TokenLists) if is_bag else None
    return None


def _input_from(make_source: Callable[[Any], Source], settings: TextSettings, partition: Any) -> Input:
    return Input(make_source(partition), settings)
