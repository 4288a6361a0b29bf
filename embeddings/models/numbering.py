"""The tags that nobody gave: documents' numbers, and files' paths. Each document keeps its own for good."""

import zlib
from dataclasses import replace

import numpy as np

from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError
from embeddings.models.settings import Options, Settings
from embeddings.models.state import ModelState, NumberedCorpus
from embeddings.models.training_input import AnyCorpus
from embeddings.vectors.keyed import KeyedVectors

# An attribute of each tag that is a path within a folder: the CRC-32 of that folder's name, or else 0.
_FOLDER = "folder_checksum"


def record_of(corpus: AnyCorpus, first: int, settings: Settings, options: Options) -> NumberedCorpus:
    """A corpus whose ids may differ at the next reading can be told only by its size."""
    if not isinstance(corpus, EncodedCorpus) or options.reread or settings.max_vocab_size:
        return NumberedCorpus(first, corpus.document_count, None)
    return NumberedCorpus(first, corpus.document_count, getattr(corpus, "whole", corpus).fingerprint)


def numbered_so_far(state: ModelState) -> list[NumberedCorpus]:
    """A model that was made elsewhere, as by gensim, has no record but its tags."""
    if state.numbered is not None:
        return state.numbered
    return (
        [NumberedCorpus(0, len(state.dv), None)] if state.dv.index_to_key == [*range(len(state.dv))] else []
    )


def next_number(state: ModelState) -> int:
    return 1 + max((tag for tag in state.dv.index_to_key if not isinstance(tag, str)), default=-1)


def first_new_number(state: ModelState) -> int:
    """For documents that are about to be added."""
    if not numbered_so_far(state):
        raise InputError(
            f"The model's documents have tags, such as {state.dv.index_to_key[0]!r}, and the new ones have "
            f"none. Give them theirs, with {advice('tags= or as TaggedDocuments', '--tags')}."
        )
    return next_number(state)


def first_known_number(state: ModelState, corpus: AnyCorpus, settings: Settings, options: Options) -> int:
    """For documents that the model has. Under any other numbers they would overwrite those ones' vectors."""
    added, this = numbered_so_far(state), record_of(corpus, 0, settings, options)
    for each in reversed(added):
        is_alike = None in (each.fingerprint, this.fingerprint) or each.fingerprint == this.fingerprint
        if each.documents == this.documents and is_alike:
            return each.first
    are_all = len(added) != 1 and this.documents == len(state.dv)
    if state.train_count and not are_all:
        raise InputError(
            f"These {this.documents:,} documents have no tags, and are not a corpus that the model has "
            "numbered. Add them with update(corpus), or give each its tag."
        )
    return 0


def numbered_from(first: int, corpus: AnyCorpus) -> AnyCorpus:
    if not first:
        return corpus
    if not isinstance(corpus, EncodedCorpus):
        raise SettingError(
            f"New documents need {setting('tags', ...)} of their own when a cluster reads them."
        )
    return replace(corpus, tag_keys=range(first, first + corpus.document_count))


def note_folder(dv: KeyedVectors, corpus: AnyCorpus, first_row: int) -> None:
    """The tags from `first_row` on have just come from this corpus."""
    if folder := _folder_of(corpus):
        folders = dv.expandos.get(_FOLDER, np.zeros(len(dv), np.int64)).copy()
        folders[first_row:] = folder
        dv.expandos = dv.expandos | {_FOLDER: folders}


def refuse_namesakes(dv: KeyedVectors, corpus: AnyCorpus, rows: np.ndarray) -> None:
    """A file must not train the vector of another folder's file of the same name. `rows` are its tags'."""
    if (folder := _folder_of(corpus)) and _FOLDER in dv.expandos:
        for place in np.flatnonzero(~np.isin(dv.expandos[_FOLDER][rows], (0, folder))).tolist():
            name = corpus.report["folder"]
            raise InputError(
                f"The model has a document {corpus.tag_keys[place]!r} from another folder than {name}, and "
                f"the two would share a vector. Give the files by a relative path, as in '{name}/*', to put "
                "the folder in their tags."
            )


def _folder_of(corpus: AnyCorpus) -> int:
    return zlib.crc32(corpus.report.get("folder", "").encode("utf-8", "surrogatepass"))
