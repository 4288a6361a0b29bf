"""Kernels over bytes and token ids."""
