"""The folder in which a run keeps what it needs to go on after being killed."""

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from embeddings._messages import advice, setting
from embeddings._types import PathLike, PathOrFile
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import FileError, SettingError, StateError
from embeddings.io.model_file import open_kind
from embeddings.io.output import PARTIAL_SUFFIX, atomic_write, check_writable
from embeddings.io.streams import is_local_file

if sys.platform != "win32":
    import fcntl


_DIGESTS = ("corpus", "vocabulary", "set of frozen rows")
START = "starting tables"


def differing(stored: Mapping[str, object], given: Mapping[str, object]) -> list[str]:
    """The parts of two runs' identities that differ. One that was not stored cannot."""
    return [name for name, value in given.items() if stored.get(name, value) != value]


class CheckpointFolder:
    """Holds `checkpoint.emb`, a model file with the run's state added, and the corpus if it was piped.

    The folder may also hold the user's own files. So a note gives the name and the fingerprint of a
    corpus that a run kept, and no other is ever replaced or removed.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.model_path, self.corpus_path = self.folder / "checkpoint.emb", self.folder / "corpus.emb"
        self._note_path = self.folder / ".kept-corpus"
        self._lock: int | None = None

    def open(self, resume: bool, inputs: Iterable[PathOrFile] = ()) -> None:
        """Claim the folder, and refuse to write over a run that could still be resumed."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot use {self.folder} for checkpoints: {error.strerror}. Name a writable folder."
            ) from error
        self._claim()
        check_writable(self.model_path, inputs)
        for name in (self.model_path.name, self.corpus_path.name, self._note_path.name):
            for partial in self.folder.glob(f".{name}.*{PARTIAL_SUFFIX}"):  # left by a kill
                partial.unlink()
        if not resume and self.model_path.exists():
            run = self.run_of(open_kind(self.model_path, None, "r").metadata)
            if not run["state"]["finished"]:
                raise StateError(
                    f"{self.folder} holds the checkpoint of an unfinished run. Go on with it with "
                    f"{setting('resume', True)}, or name another folder, or delete this one."
                )

    def close(self) -> None:
        if sys.platform != "win32" and self._lock is not None:
            with contextlib.suppress(OSError):  # closing is not enough if a callback has forked
                fcntl.flock(self._lock, fcntl.LOCK_UN)
            lock, self._lock = self._lock, None
            os.close(lock)

    def run_of(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        if "run" not in metadata:
            raise StateError(f"{self.model_path} is not a checkpoint. Move it, or name another folder.")
        return dict(metadata["run"])

    def keep_corpus(self, corpus: EncodedCorpus) -> None:
        if (kept := self._noted()) and EncodedCorpus.load(kept).fingerprint == corpus.fingerprint:
            return
        self.drop_corpus(())
        path = self.corpus_path
        if path.exists():
            path = path.with_stem(f"corpus-{corpus.fingerprint}")
        with atomic_write(self._note_path) as note:
            note.write(f"{path.name} {corpus.fingerprint}".encode())
        corpus.save(path, private=True)

    def drop_corpus(self, inputs: Iterable[PathOrFile]) -> None:
        """Remove what an earlier run kept, unless it is among the files of this run's `inputs`."""
        kept = self._noted()
        if kept and not any(kept.samefile(path) for path in inputs if is_local_file(path)):
            kept.unlink()
        self._note_path.unlink(missing_ok=True)

    def kept_corpus(self) -> EncodedCorpus | None:
        # The first release wrote no note. Resuming compares the corpus with the checkpoint's in any case.
        is_resumable = self.corpus_path.exists() and self.model_path.exists()
        path = self._noted() or (self.corpus_path if is_resumable else None)
        return None if path is None else EncodedCorpus.load(path)

    def check_same(self, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        """Refuse, by name, whatever differs between the checkpoint's run and this one."""
        names = differing(stored, given)
        differences = [
            f"the {name} differs"
            if name in _DIGESTS
            else f"{setting(name)} is {given[name]!r}, but was {stored[name]!r}"
            for name in names
            if name != START
        ]
        if differences:
            raise SettingError(
                f"Cannot resume from {self.folder}: {'; '.join(differences)}. Give the same corpus and "
                "settings as before, or name another folder to start a new run."
            )
        if names:
            go_on = advice(f"or go on training {self.model_path} itself, ", "")
            raise SettingError(
                f"Cannot resume from {self.folder}: the {START} differ. Start from the same model or "
                f"pretrained vectors as before, {go_on}or name another folder to start a new run."
            )

    def _noted(self) -> Path | None:
        with contextlib.suppress(OSError, ValueError):
            name, fingerprint = self._note_path.read_text("ascii").split()
            path = self.folder / Path(name).name
            if EncodedCorpus.load(path).fingerprint == fingerprint:
                return path
        return None

    def _claim(self) -> None:
        if sys.platform == "win32":
            return
        self._lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(
                f"Another run is writing checkpoints to {self.folder}. Stop it, or name another folder."
            ) from None
        except OSError:
            pass  # some network file systems cannot lock; that is no reason to refuse to train
