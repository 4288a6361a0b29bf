from embeddings.interop.gensim_conversion import to_gensim  # noqa: F401  # FORWARD
