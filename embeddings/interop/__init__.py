"""Whole models in and out."""
