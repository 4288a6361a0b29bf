"""Word2Vec, Doc2Vec and FastText."""
