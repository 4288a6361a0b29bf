"""Matching a corpus's tags to a model's rows.

Some tags nobody gave: documents' numbers, and files' paths. Each document keeps its own for good.
"""

import zlib
from dataclasses import replace

import numpy as np

from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError
from embeddings.models.settings import Options, Settings
from embeddings.models.state import ModelState, NumberedCorpus
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.vectors.keyed import KeyedVectors

# An attribute of each tag that is a path within a folder: the CRC-32 of that folder's name, or else 0.
_FOLDER = "folder_checksum"


def numbered_as_new(
    state: ModelState, corpus: AnyCorpus, settings: Settings, options: Options, is_first: bool
) -> tuple[AnyCorpus, list[NumberedCorpus]]:
    """Documents that are about to be added, and what `state.numbered` then becomes."""
    added = [] if is_first else numbered_so_far(state)
    if not _lacks_tags(state, corpus):
        return corpus, added
    if not (is_first or added):
        raise InputError(
            f"The model's documents have tags, such as {state.dv.index_to_key[0]!r}, and the new ones have "
            f"none. Give them theirs, with {advice('tags= or as TaggedDocuments', '--tags')}."
        )
    first = 0 if is_first else _next_number(state)
    record = NumberedCorpus(first, corpus.document_count, _fingerprint(corpus, settings, options))
    return _numbered_from(first, corpus), [*added, record]


def numbered_as_last(state: ModelState, corpus: AnyCorpus) -> AnyCorpus:
    """Documents under the numbers that they have if they were the last to be added."""
    if not _lacks_tags(state, corpus):
        return corpus
    return _numbered_from(_next_number(state) - corpus.document_count, corpus)


def numbered_as_known(
    state: ModelState, corpus: AnyCorpus, settings: Settings, options: Options
) -> AnyCorpus:
    """Documents that the model has. Under any other numbers they would overwrite those ones' vectors."""
    if not _lacks_tags(state, corpus):
        return corpus
    added, fingerprint = numbered_so_far(state), _fingerprint(corpus, settings, options)
    for each in reversed(added):
        is_alike = fingerprint is None or each.fingerprint in (None, fingerprint)
        if each.documents == corpus.document_count and is_alike:
            return _numbered_from(each.first, corpus)
    are_all = len(added) != 1 and corpus.document_count == len(state.dv)
    if state.train_count and not are_all:
        raise InputError(
            f"These {corpus.document_count:,} documents have no tags, and are not a corpus that the model "
            "has numbered. Add them with update(corpus), or give each its tag."
        )
    return corpus


def numbered_so_far(state: ModelState) -> list[NumberedCorpus]:
    """A model that was made elsewhere, as by gensim, has no record but its tags."""
    if state.numbered is not None:
        return state.numbered
    are_numbers = state.dv.index_to_key == list(range(len(state.dv)))
    return [NumberedCorpus(0, len(state.dv), None)] if are_numbers else []


def tag_rows(state: ModelState, corpus: AnyCorpus) -> np.ndarray:
    if not state.kind.has_tags:
        return np.zeros(0, np.int32)
    rows = rows_of(state.dv, corpus.tag_keys)
    if len(unknown := np.flatnonzero(rows < 0)):
        raise InputError(
            f"{len(unknown):,} of the corpus's tags, such as {corpus.tag_keys[int(unknown[0])]!r}, are new "
            "to the model. Add them first with build_vocab(documents, update=True)."
        )
    if (folder := _folder_of(corpus)) and _FOLDER in state.dv.expandos:
        for place in np.flatnonzero(~np.isin(state.dv.expandos[_FOLDER][rows], (0, folder))).tolist():
            name = corpus.report["folder"]
            raise InputError(
                f"The model has a document {corpus.tag_keys[place]!r} from another folder than {name}, and "
                f"the two would share a vector. Give the files by a relative path, as in '{name}/*', to put "
                "the folder in their tags."
            )
    return rows.astype(np.int32)


def tag_chances(corpus: AnyCorpus, options: Options) -> np.ndarray | None:
    """A label also names the tag that is spelled like it: numbers are strings in CSV, and not in JSON."""
    if not options.label_sample:
        return None
    exact = options.label_sample
    spelled = {str(label): chance for label, chance in exact.items()}
    for label in sorted(spelled.keys() - set(map(str, corpus.tag_keys))):
        raise SettingError(
            f"{setting('label_sample')} names {label!r}, which no document has as a tag. "
            f"The tags begin {list(corpus.tag_keys[:5])}."
        )
    return np.array([exact.get(tag, spelled.get(str(tag), 1)) for tag in corpus.tag_keys], np.float32)


def note_folder(dv: KeyedVectors, corpus: AnyCorpus, first_row: int) -> None:
    """The tags from `first_row` on have just come from this corpus."""
    if folder := _folder_of(corpus):
        folders = dv.expandos.get(_FOLDER, np.zeros(len(dv), np.int64)).copy()
        folders[first_row:] = folder
        dv.expandos = dv.expandos | {_FOLDER: folders}


def _lacks_tags(state: ModelState, corpus: AnyCorpus) -> bool:
    return state.kind.has_tags and isinstance(corpus.tag_keys, range)


def _fingerprint(corpus: AnyCorpus, settings: Settings, options: Options) -> str | None:
    """A corpus whose ids may differ at the next reading can be told only by its size."""
    if not isinstance(corpus, EncodedCorpus) or options.reread or settings.max_vocab_size:
        return None
    return getattr(corpus, "whole", corpus).fingerprint


def _next_number(state: ModelState) -> int:
    return 1 + max((tag for tag in state.dv.index_to_key if not isinstance(tag, str)), default=-1)


def _numbered_from(first: int, corpus: AnyCorpus) -> AnyCorpus:
    if not first:
        return corpus
    if not isinstance(corpus, EncodedCorpus):
        raise SettingError(
            f"New documents need {setting('tags', ...)} of their own when a cluster reads them."
        )
    return replace(corpus, tag_keys=range(first, first + corpus.document_count))


def _folder_of(corpus: AnyCorpus) -> int:
    return zlib.crc32(corpus.report.get("folder", "").encode("utf-8", "surrogatepass"))
