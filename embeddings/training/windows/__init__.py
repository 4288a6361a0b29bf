"""Learning from windows of words, against noise words or a tree: what word2vec and its heirs share."""
