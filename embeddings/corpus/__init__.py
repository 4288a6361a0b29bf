"""Readers, counting, the vocabulary, phrases and the encoded corpus."""
