"""Why each of gensim's tests is left out of the conformance run, or fails in it. Names are patterns."""

LEFT_OUT = {
    "It tests gensim's private functions or its Cython modules, and none of our code.": [
        "word2vec.*.test_cython_line_sentence_works_with_filename",
        "doc2vec.*.test_get_offsets_and_start_doctags*",
        "doc2vec.*.test_cython_linesentence_readline_after_getting_offsets",
        "fasttext.FTHashFunctionsTest.*",
        "fasttext.NgramsTest.*",
        "fasttext.UnicodeVocabTest.*",
        "fasttext.TestFromfile.*",
        "fasttext.UnpackTest.*",
        "keyedvectors.LoadWord2VecFormatTest.*",
        "phrases.TestPhraseAnalysis.*",
    ],
    "It runs a script of gensim's in another process, which has gensim's classes.": [
        "word2vec.TestWord2VecScripts.*",
    ],
    "It looks for the exact words of a line in gensim's log.": [
        "*.test_build_vocab_warning",
        "*.test_train_warning",
        "word2vec.*.test_train_hs_and_neg",
    ],
    "It gives load() a pickle, which only from_gensim() opens, since a pickle can run code.": [
        "word2vec.*.test_persistence_backwards_compatible",
        "word2vec.*.test_load_old_model*",
        "fasttext.*.test_compatibility_true",
        "keyedvectors.Gensim320Test.test",
        "phrases.*.test_save_load_string_scoring",
        "phrases.*.test_save_load_no_scoring",
        "phrases.*.test_save_load_no_common_terms",
        "phrases.*.test_compatibility",
    ],
}

# These are run, and count as failures.
DIFFERENCES = {
    "It expects an AttributeError for a file of the wrong kind; ours is a ValueError that names the kind.": [
        "word2vec.*.test_persistence_word2vec_format_combination_with_standard_persistence",
    ],
    "It expects three words under max_vocab_size=2; here the limit holds.": ["word2vec.*.test_prune_vocab"],
    "It expects train() to refuse a call without epochs or a total; here both are optional.": [
        "word2vec.*.test_train_with_explicit_param",
    ],
    "It reads a word's Huffman code, which is not an attribute of the words here.": ["word2vec.*.test_vocab"],
    "It builds a vocabulary in which no word reaches min_count, which is an error here.": [
        "doc2vec.*.test_mixed_tag_types",
    ],
    "It infers with a model that was never trained, which is an error here.": [
        "doc2vec.*.test_similarity_unseen_docs",
    ],
    "It expects the byte counts of gensim's own data structures.": ["fasttext.*.test_estimate_memory"],
}

# Failures under accelerate_gensim(). Any other is shown with its error.
ACCELERATED = {}
