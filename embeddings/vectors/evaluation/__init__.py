"""Scoring vectors on word analogies and on people's judgements of word pairs."""
