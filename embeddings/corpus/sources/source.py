"""What every source of documents can do."""

from collections.abc import Hashable, Iterator, Sequence

from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Scanner


class Source:
    """Documents, wherever they are. A new kind needs only `pieces`."""

    is_one_shot = False  # whether reading uses it up
    is_portable = False  # whether another process could read it too

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        """Hand the documents to the scanner, and yield what it makes of them."""
        raise NotImplementedError

    def stamp(self) -> Hashable | None:
        """Changes whenever the documents may have. None where that cannot be told."""
        return None

    def split(self, count: int) -> Sequence["Source"]:
        """Up to `count` sources with the same documents, in order, each for another process to read."""
        return [self]

    def facts(self) -> dict[str, object]:
        """What an encoded corpus records of where it came from, such as "is_log"."""
        return {}
