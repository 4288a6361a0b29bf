"""gensim's own models, trained by our kernels.

Three methods are replaced: the two that run one epoch, and `infer_vector`. gensim's code still builds the
vocabulary and loops over the epochs, so callbacks, counters, events and pickles are its own.
"""
