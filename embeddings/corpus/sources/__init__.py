"""Where documents come from: one class for each kind of source."""

from types import SimpleNamespace

ReadSettings = SimpleNamespace  # named by the first release's pickles of a Corpus
