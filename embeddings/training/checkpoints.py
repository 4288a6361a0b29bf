"""The folder in which a run keeps what it needs to go on after being killed."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import FileError, SettingError, StateError
from embeddings.storage.atomic import PARTIAL_SUFFIX, PathLike, check_writable
from embeddings.storage.tensorfile import read_tensors

if sys.platform != "win32":
    import fcntl


class CheckpointFolder:
    """Holds `checkpoint.emb`, a model file with the run's state added, and the corpus if it was piped."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.model_path, self._corpus_path = self.folder / "checkpoint.emb", self.folder / "corpus.emb"
        self._lock: int | None = None

    def open(self, resume: bool) -> None:
        """Claim the folder, and refuse to write over a run that could still be resumed."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot use {self.folder} for checkpoints: {error.strerror}. Name a writable folder."
            ) from error
        self._claim()
        check_writable(self.model_path)
        for path in (self.model_path, self._corpus_path):
            for partial in self.folder.glob(f".{path.name}.*{PARTIAL_SUFFIX}"):  # left by a kill
                partial.unlink()
        if not resume and self.model_path.exists():
            run = self.run_of(read_tensors(self.model_path, mmap="r").metadata)
            if not run["state"]["finished"]:
                raise StateError(
                    f"{self.folder} holds the checkpoint of an unfinished run. Go on with it with "
                    "resume=True (--resume), or name another folder, or delete this one."
                )

    def close(self) -> None:
        if sys.platform != "win32" and self._lock is not None:
            with contextlib.suppress(OSError):  # closing is not enough if a callback has forked
                fcntl.flock(self._lock, fcntl.LOCK_UN)
            os.close(self._lock)
            self._lock = None

    def run_of(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        if "run" not in metadata:
            raise StateError(f"{self.model_path} is not a checkpoint. Move it, or name another folder.")
        return dict(metadata["run"])

    def keep_corpus(self, corpus: EncodedCorpus) -> None:
        corpus.save(self._corpus_path)

    def drop_corpus(self) -> None:
        self._corpus_path.unlink(missing_ok=True)

    def kept_corpus(self) -> EncodedCorpus | None:
        return EncodedCorpus.load(self._corpus_path) if self._corpus_path.exists() else None

    def check_same(self, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        """Refuse, by name, whatever differs between the checkpoint's run and this one."""
        differences = [
            f"the {name} differs" if name in _DIGESTS else f"{name} is {value!r}, but was {stored[name]!r}"
            for name, value in given.items()
            if stored.get(name, value) != value
        ]
        if differences:
            raise SettingError(
                f"Cannot resume from {self.folder}: {'; '.join(differences)}. Give the same corpus and "
                "settings as before, or name another folder to start a new run."
            )

    def _claim(self) -> None:
        if sys.platform == "win32":
            return
        self._lock = os.open(self.folder, os.O_RDONLY)
        # Some network file systems cannot lock; that is no reason to refuse to train.
        with contextlib.suppress(OSError):
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StateError(
                    f"Another run is writing checkpoints to {self.folder}. Stop it, or name another folder."
                ) from None


_DIGESTS = ("corpus", "vocabulary", "set of frozen rows")
