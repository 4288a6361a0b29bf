"""TextIndex: searching a collection of texts."""
