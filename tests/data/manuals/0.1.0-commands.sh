embeddings train corpora/sotu.jsonl.xz -o words.emb
embeddings train corpora/sotu.jsonl.xz -o speeches.emb --model dbow --tags name --epochs 20
zcat big.txt.gz | embeddings train - -o big.emb --checkpoint run
embeddings train -o big.emb --checkpoint run --resume
embeddings similar words.emb war peace
embeddings similar words.emb king woman --negative man
embeddings similar speeches.emb --text "the war with Spain"
embeddings infer speeches.emb new.txt -o vectors.npy
embeddings infer speeches.emb new.csv --tags id --nearest 3 --no-vectors -o labels.csv
embeddings fit reviews.csv --label stars --embeddings words.emb -o stars.emb
embeddings fit vectors.npy --labels labels.txt --hidden 64 -o network.emb
embeddings score stars.emb new.csv --tags id -o predictions.csv
embeddings score stars.emb test.csv --label stars
