"""Rows and columns in and out."""
