"""Exact cosine neighbours."""
