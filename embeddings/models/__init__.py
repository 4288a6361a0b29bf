"""Word2Vec, Doc2Vec and FastText."""

from embeddings._gensim_names import top_level_names

__getattr__ = top_level_names(__name__)
