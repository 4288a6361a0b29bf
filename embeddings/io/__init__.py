"""Bytes in and out: streams, tables, the model file, and other programs' vector files."""
