"""Other programs' vector files: a module for each format, over keys and a matrix."""
