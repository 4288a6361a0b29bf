"""Atomic writes and the model file."""
