"""The commands behind docs/benchmarks/. Run one as `python -m benchmarks.NAME --help`.

    training      speed, memory and quality beside gensim and fastText
    reading       from files to ids, and phrases
    vectors       loading, querying and storing vectors
    scoring       search, best subsets and dense models, on every device
    classifying   TextClassifier beside an SVM and fastText
    fasttext_scoring   fastText's classifiers, scored by us and by fastText
    answers       how well texts are found, items recommended and changes of meaning flagged
    libraries     other libraries on an accelerated gensim
    parity        whether we learn as well as gensim, far from the defaults
    conformance   gensim's own tests, on our classes
    hangs         training under injected faults
    machine       one table for this machine

`measure` runs them all, and `contenders` trains a model with each library in the same way.
"""
