"""Whatever can be stored is saved, opened and copied alike."""

import copy
import pickle

import numpy as np
import pytest

import embeddings
from embeddings import SmallTable
from embeddings.errors import FileError, FormatError, InputError, MissingFileError
from embeddings.vectors.storage import storage_of
from tests.contract.kinds import STORED
from tests.pickles import modules_named_by
from tests.released import samples
from tests.released.samples import TABLES, stated_version

SIGNATURES = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ"}
CLONES = {"deepcopy": copy.deepcopy, "pickle": lambda value: pickle.loads(pickle.dumps(value))}

every_kind = pytest.mark.parametrize("kind", STORED.values(), ids=STORED)
# A Corpus holds no data: it says where text lies and how to read it.
HOLDERS = {name: kind for name, kind in STORED.items() if kind.load is not embeddings.Corpus}
MAPPED = {name: kind for name, kind in STORED.items() if kind.has_tables}


def small_tables(wv):
    return {
        name: each for name, each in storage_of(wv).arrays_to_store().items() if isinstance(each, SmallTable)
    }


def answers(value):
    """Reading a small table widens it, so a copy is asked."""
    return samples.answers(copy.copy(value) if isinstance(value, embeddings.KeyedVectors) else value)


def arrays(value):
    if isinstance(value, embeddings.KeyedVectors) and (small := small_tables(value)):
        return [table.values for table in small.values()]
    if isinstance(value, embeddings.TextIndex):
        return arrays(value.encoder)
    owners = [value, *(getattr(value, name) for name in ("wv", "dv") if hasattr(value, name))]
    return [getattr(o, name) for o in owners for name in TABLES if hasattr(o, name) and "lockf" not in name]


@every_kind
@pytest.mark.parametrize("suffix", ["", *SIGNATURES])
def test_it_opens_as_it_was_saved_and_is_compressed_as_its_name_says(kind, suffix, tmp_path):
    value, path = kind.make(), tmp_path / f"saved.emb{suffix}"
    expected = answers(value)
    value.save(path)
    assert path.read_bytes().startswith(SIGNATURES.get(suffix, b"")) and list(tmp_path.iterdir()) == [path]
    assert answers(value) == expected
    for load in (kind.load, embeddings.load) if kind.has_tables else (kind.load,):
        assert answers(load(path)) == answers(load(str(path))) == expected


@pytest.mark.parametrize("name", STORED)
def test_it_states_a_version_that_earlier_releases_refuse(name, tmp_path):
    STORED[name].make().save(tmp_path / "saved.emb")
    assert stated_version(tmp_path / "saved.emb") == 3


@pytest.mark.parametrize("kind", HOLDERS.values(), ids=HOLDERS)
def test_what_was_opened_can_be_saved_over_its_own_file(kind, tmp_path):
    value, path = kind.make(), tmp_path / "saved.emb"
    value.save(path)
    kind.load(path, **{"mmap": "r"} if kind.has_tables else {}).save(path)
    assert answers(kind.load(path)) == answers(value)


@every_kind
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_file_cut_short_is_refused_by_its_name(kind, suffix, tmp_path):
    path = tmp_path / f"saved.emb{suffix}"
    kind.make().save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises((FormatError, InputError) if suffix else FormatError, match="saved.emb"):
        answers(kind.load(path))


@every_kind
def test_a_missing_file_or_folder_is_named(kind, tmp_path):
    with pytest.raises(MissingFileError, match="nothing.emb"):
        kind.load(tmp_path / "nothing.emb")
    with pytest.raises(FileError, match="nowhere"):
        kind.make().save(tmp_path / "nowhere" / "saved.emb")


@pytest.mark.parametrize("kind", MAPPED.values(), ids=MAPPED)
def test_mapped_tables_answer_alike_and_their_copies_are_in_memory(kind, tmp_path):
    value, path = kind.make(), tmp_path / "saved.emb"
    value.save(path)
    mapped = kind.load(path, mmap="r")
    assert answers(mapped) == answers(value)
    held = [array for array in arrays(mapped) if array.nbytes < path.stat().st_size]  # others are made anew
    assert held and all(isinstance(array, np.memmap) and not array.flags.writeable for array in held)
    for clone in CLONES.values():
        assert answers(copied := clone(mapped)) == answers(value)
        assert all(array.flags.writeable for array in arrays(copied))


@every_kind
@pytest.mark.parametrize("clone", CLONES.values(), ids=CLONES)
def test_a_copy_is_whole_and_its_own(kind, clone):
    value = kind.make()
    value.owner = ["a user's own attribute"]
    expected, copied = answers(value), clone(value)
    assert type(copied) is type(value) and answers(copied) == expected and copied.owner == value.owner
    copied.owner.clear()
    for array in arrays(copied):
        array[:] = 1
    assert answers(value) == expected and value.owner


@pytest.mark.parametrize("kind", HOLDERS.values(), ids=HOLDERS)
def test_a_pickle_names_no_private_module(kind):
    """So that modules can move, and today's pickles still open."""
    assert modules_named_by(kind.make()) == {"embeddings"}
