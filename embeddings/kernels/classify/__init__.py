"""Kernels of the text classifier."""
