embeddings train corpora/sotu.jsonl.xz -o sotu.emb
embeddings similar sotu.emb navy
embeddings info sotu.emb
embeddings train corpora/sotu.jsonl.xz -o years.emb --model dbow --tags year
embeddings infer years.emb corpora/sotu.jsonl.xz -o years.npy
