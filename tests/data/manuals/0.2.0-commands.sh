zcat big.txt.gz | embeddings train - -o big.emb --checkpoint run
embeddings train -o big.emb --checkpoint run --resume    # piped input is kept in the folder
