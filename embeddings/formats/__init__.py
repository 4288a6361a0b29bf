"""Foreign vector formats, a module each, over keys and a matrix."""
