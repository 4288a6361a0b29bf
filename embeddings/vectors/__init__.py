"""Keys and their vectors: look-up, queries, evaluation and files."""
