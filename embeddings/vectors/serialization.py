"""# FORWARD: see packing.py."""

from typing import Any

from embeddings.vectors.keyed import unpack_vectors
from embeddings.vectors.packing import pack_vectors

to_tensors = pack_vectors


def from_tensors(prefix: str, metadata: Any, tensors: Any) -> Any:
    return unpack_vectors(prefix, {prefix: metadata}, tensors)
