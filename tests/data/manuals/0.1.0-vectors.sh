embeddings evaluate words.emb
embeddings evaluate words.emb --analogies questions.txt --pairs judgements.csv --json
embeddings export words.emb words.txt.gz
embeddings export words.emb folder --format model2vec
embeddings export subwords.emb subwords.bin --format fasttext
embeddings plot words.emb -o history.png
embeddings plot words.emb -o map.svg --words war tariff school --neighbours 12
embeddings plot speeches.emb -o presidents.png --documents
