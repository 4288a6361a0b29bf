"""Bytes in and out: streams, text, atomic writes and the model file."""
