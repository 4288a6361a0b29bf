"""Fitting the rows of n-grams to finished word vectors."""
