"""Kernels that make starting rows again."""
