embeddings train today.csv --continue news.emb -o news.emb --checkpoint run --resume
