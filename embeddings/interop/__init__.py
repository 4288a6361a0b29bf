"""Whole models in and out: load(), fastText's .bin files and gensim's objects."""
