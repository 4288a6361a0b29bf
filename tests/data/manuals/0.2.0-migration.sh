embeddings export old.model new.emb --trust-pickle
