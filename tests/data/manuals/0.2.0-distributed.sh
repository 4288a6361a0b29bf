embeddings train corpora/sotu.jsonl.xz -o words.emb --scheduler local:2    # two processes, on loopback
