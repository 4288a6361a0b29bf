from embeddings.interop.gensim_conversion import from_gensim  # noqa: F401  # FORWARD
