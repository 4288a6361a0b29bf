"""For the pickles of release 0.1.0."""

from embeddings.dense.subsets import Subset, SubsetRanking, best_subsets  # noqa: F401
