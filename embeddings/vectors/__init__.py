"""Vectors by key: a thin face over scoring, formats and evaluation."""
