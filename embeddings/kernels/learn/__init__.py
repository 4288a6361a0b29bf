"""Kernels that train and merge tables."""
