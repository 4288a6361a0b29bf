"""Kernels for scoring on the CPU."""
