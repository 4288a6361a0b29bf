embeddings compare corpora/sotu.jsonl.xz --old party=Democratic --new party=Republican --plot parties.png
