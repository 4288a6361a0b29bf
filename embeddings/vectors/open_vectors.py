"""# FORWARD: see opening.py."""

from embeddings.vectors.opening import as_vectors as as_vectors
from embeddings.vectors.opening import load_vectors

open_vectors_of_any_format = load_vectors
