"""Writing a model's checkpoints, and telling whether one belongs to the run that is about to begin."""

import hashlib
import logging
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from embeddings.io.key_packing import pack_keys
from embeddings.io.model_file import open_kind, save_kind
from embeddings.models.settings import BY_EFFORT, Call, Options
from embeddings.models.state import ModelState
from embeddings.models.storing import Metadata, pack_state, take_state
from embeddings.models.training_input import AnyCorpus
from embeddings.training.checkpoints import START, CheckpointFolder, differing
from embeddings.training.recipe import Recipe
from embeddings.training.run import RunState
from embeddings.training.tables import Tables, blocks
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

_BEST = "best."
_CALLS = "the number of earlier train() calls"


class Checkpoints:
    """The names in a run's identity are stored."""

    def __init__(
        self, folder: CheckpointFolder, state: ModelState, recipe: Recipe, corpus: AnyCorpus, call: Call
    ) -> None:
        self._folder, self._state, self._rereads = folder, state, call.options.reread
        self._settings, self._identity = call.settings, _as_asked(state, call)
        self._now = _digest_tables(state.tables(recipe.architecture))
        self._identity |= {
            "the model": state.kind.name,
            _CALLS: state.train_count,
            "corpus": corpus.fingerprint,
            "vocabulary": _digest(pack_keys("keys", state.wv.index_to_key)),
            "set of frozen rows": _digest(recipe.frozen),
            START: state.origin or self._now,
        }

    def resume(self) -> tuple[RunState, Tables] | None:
        """Take the model's learning from the checkpoint. Returns the run's state and its best tables."""
        folder = self._folder
        if not folder.model_path.exists():
            logger.info("%s has no checkpoint yet, so the run starts from the beginning.", folder.folder)
            return None
        _, metadata, tensors = open_kind(folder.model_path, None)
        run = folder.run_of(metadata)
        draft = self._state.snapshot()
        take_state(draft, metadata | {"pipeline": None}, tensors)
        for name in ("options", "freeze", "pipeline", "lifecycle_events"):  # these stay this run's
            setattr(draft, name, getattr(self._state, name))
        stored = self._binding(run, draft.wv, metadata["settings"])
        # One folder serves a model's every update, whatever became of the model since the last one ended.
        is_later_run = stored[_CALLS] or self._identity[_CALLS]
        if run["state"]["finished"] and is_later_run and differing(stored, self._identity):
            return None
        folder.check_same(stored, self._identity)
        self._identity = {"corpus": self._identity["corpus"]} | run["identity"]
        self._state.commit(draft)
        state = RunState.from_data(run["state"])
        logger.info("Resuming from %s, after %d whole epochs.", folder.folder, state.epoch)
        best = {name.removeprefix(_BEST): tensors[name] for name in tensors if name.startswith(_BEST)}
        return state, self._state.unpack_tables(best)

    def start(self) -> None:
        self._state.origin = self._identity[START] = self._now

    def write(self, run: RunState, best: Tables, finish: Metadata, is_steady: bool) -> None:
        """`finish` is what the counters become. `is_steady` says that each of several readings was alike."""
        metadata, tensors = pack_state(self._state, self._settings)
        identity = dict(self._identity)
        if self._rereads and not (run.finished and is_steady):  # fresh walks differ by design
            del identity["corpus"]
        metadata["run"] = {"identity": identity, "state": run.to_data()}
        if run.finished:
            metadata |= {"counters": metadata["counters"] | finish, "origin": None}
        tensors |= {_BEST + name: table for name, table in self._state.pack_tables(best).items()}
        save_kind(self._folder.model_path, self._state.kind.name, metadata, tensors)

    def _binding(self, run: Mapping[str, Any], words: KeyedVectors, settings: Metadata) -> dict[str, Any]:
        """The part of a checkpoint's identity that this run has to match.

        A corpus that is made anew for each reading gives other counts, and so other rows and chosen
        settings, each time. It is still the same corpus if most of its tokens can be paired off with the
        checkpoint's.
        """
        identity, own = dict(run["identity"]), self._state.wv
        if self._rereads and words.index_to_key != own.index_to_key:
            chosen = (
                set(settings.get("automatic", ())) & set(self._settings.automatic)
                if self._settings.effort
                else ()
            )
            for name in ("vocabulary", "set of frozen rows", START, *chosen):
                identity.pop(name, None)
            then, now = (each.expandos["count"] / each.expandos["count"].sum() for each in (words, own))
            rows = np.array([words.key_to_index.get(key, -1) for key in own.index_to_key])
            if np.minimum(np.append(then, 0)[rows], now).sum() < 1 / 2:
                identity["corpus"] = None
        return identity


def is_midway(state: ModelState, options: Options) -> bool:
    """Whether the model is itself part of the way through the run that is to be resumed."""
    stored = state.origin is not None and _to_resume(options)
    return bool(stored and stored["run"]["identity"].get(START) == state.origin)


def chosen_before(call: Call) -> dict[str, Any]:
    """What `effort` chose for the run that is to be resumed. Another release may have another rule."""
    stored = call.settings.effort and _to_resume(call.options)
    chosen = {*BY_EFFORT, "negative", "start"} & set(call.settings.automatic)
    return {name: value for name, value in stored["settings"].items() if name in chosen} if stored else {}


def has_finished(state: ModelState, call: Call, corpus: AnyCorpus) -> bool:
    """Whether the run that is to be resumed was this one, and ended with this very model."""
    if not (stored := _to_resume(call.options)) or not stored["run"]["state"]["finished"]:
        return False
    identity = stored["run"]["identity"]
    is_its_result = all(
        stored["counters"][name] == getattr(state, name) for name in ("train_count", "total_train_time")
    )
    was_asked_alike = not differing(identity, _as_asked(state, call))
    return is_its_result and was_asked_alike and identity.get("corpus") == corpus.fingerprint


def _as_asked(state: ModelState, call: Call) -> dict[str, Any]:
    """The part of a run's identity that is known before its corpus is read."""
    options = call.options
    return {
        **call.binding_values(),
        **state.subword_settings(),
        "alpha": call.schedule.alpha,
        "min_alpha": call.schedule.min_alpha,
        "replicas": options.replicas if options.client else call.local_replicas,
        "rounds": options.rounds,
        "training on a cluster": options.client is not None,
        "validation": options.validation is not None,
        "giving the rate": call.is_rate_given and state.train_count > 0,
        "freeze": {
            name: len(rows) if isinstance(rows, list) else rows for name, rows in state.freeze.items()
        },
    }


def _to_resume(options: Options) -> Metadata | None:
    if not (options.resume and options.checkpoint):
        return None
    folder = CheckpointFolder(options.checkpoint)
    if not folder.model_path.exists():
        return None
    metadata = open_kind(folder.model_path, None, "r").metadata
    folder.run_of(metadata)  # refuses a file that is no checkpoint
    return metadata


def _digest(arrays: Mapping[str, np.ndarray | bool]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return digest.hexdigest()


def _digest_tables(tables: Tables) -> str:
    checksum = 0
    for table in tables.values():
        for block in blocks(table):
            checksum = zlib.crc32(np.ascontiguousarray(table[block], np.float32).data, checksum)
    return f"{checksum:08x}"
