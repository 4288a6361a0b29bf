embeddings train log.csv -o items.emb --text item --group-by user --order-by time     --ns-exponent 0 --sample 0 --epochs 20 --validation last-items+repeats
