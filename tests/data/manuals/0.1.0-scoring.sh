embeddings train training.csv -o speeches.emb --model dbow
embeddings fit training.csv --label party --embeddings speeches.emb -o party.emb
embeddings score party.emb held_out.csv --label party -o predictions.csv
