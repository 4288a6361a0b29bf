"""What `__init__.py` loads on first use, spelled out for editors and type checkers."""

from typing import Any

from embeddings.corpus.corpus import Corpus as Corpus
from embeddings.corpus.lines import LineSentence as LineSentence
from embeddings.corpus.lines import PathLineSentences as PathLineSentences
from embeddings.corpus.lines import TaggedDocument as TaggedDocument
from embeddings.corpus.lines import TaggedLineDocument as TaggedLineDocument
from embeddings.corpus.phrases.learning import ENGLISH_CONNECTOR_WORDS as ENGLISH_CONNECTOR_WORDS
from embeddings.corpus.phrases.learning import FrozenPhrases as FrozenPhrases
from embeddings.corpus.phrases.learning import Phrases as Phrases
from embeddings.dense.model import DenseModel as DenseModel
from embeddings.dense.subsets import best_subsets as best_subsets
from embeddings.errors import EmbeddingsError as EmbeddingsError
from embeddings.errors import EmbeddingsWarning as EmbeddingsWarning
from embeddings.interop.accelerate.switch import accelerate_gensim as accelerate_gensim
from embeddings.interop.facebook import load_facebook_model as load_facebook_model
from embeddings.interop.facebook import load_facebook_vectors as load_facebook_vectors
from embeddings.interop.facebook import save_facebook_model as save_facebook_model
from embeddings.interop.gensim_export import to_gensim as to_gensim
from embeddings.interop.gensim_import import from_gensim as from_gensim
from embeddings.interop.loading import load as load
from embeddings.models.callbacks import CallbackAny2Vec as CallbackAny2Vec
from embeddings.models.doc2vec import Doc2Vec as Doc2Vec
from embeddings.models.fasttext import FastText as FastText
from embeddings.models.positional import PositionalCBOW as PositionalCBOW
from embeddings.models.word2vec import Word2Vec as Word2Vec
from embeddings.tasks.comparing import compare as compare
from embeddings.tasks.vectorizer import TextVectorizer as TextVectorizer
from embeddings.text import Pipeline as Pipeline
from embeddings.text.simple import simple_preprocess as simple_preprocess
from embeddings.vectors.keyed import KeyedVectors as KeyedVectors

def _blank(name: str) -> Any: ...
