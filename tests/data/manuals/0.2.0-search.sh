embeddings train corpora/sotu.jsonl.xz -o sotu.emb
embeddings similar sotu.emb --text "Terrorists in Iraq" --corpus corpora/sotu.jsonl.xz --tags year
embeddings fit corpora/sotu.jsonl.xz --label party --embeddings sotu.emb --weighting sif -o party.emb
embeddings score party.emb new.csv
