"""Importing an optional dependency, or naming the command that installs it."""

import contextlib
import importlib
import re
import sys
from typing import Any

from embeddings.errors import MissingExtraError

# By the name that is imported: the name that pip knows, and the oldest version that setup.cfg allows.
FLOORS = {
    "dask": ("dask[distributed]", "2025.5"),
    "gensim": ("gensim", "4.3.3"),
    "matplotlib": ("matplotlib", "3.7"),
    "ot": ("POT", "0.9.1"),
    "pyarrow": ("pyarrow", "14.0.1"),
    "sklearn": ("scikit-learn", "1.7.1"),
    "smart_open": ("smart_open[http]", "7.1"),
    "Stemmer": ("PyStemmer", "2.2.0.3"),
    "torch": ("torch", "2.5"),
}


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, which the extra named `extra` installs. `purpose` opens the error message."""
    package = module.partition(".")[0]
    try:
        imported = importlib.import_module(module)
    except MemoryError:
        raise
    except Exception as error:  # one that was built for an older NumPy fails in many ways
        _refuse_if_old(package, purpose)
        raise MissingExtraError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f'Install it from the project\'s folder with: pip install ".[{extra}]"'
        ) from error
    _refuse_if_old(package, purpose)
    return imported


def _refuse_if_old(package: str, purpose: str) -> None:
    if package not in FLOORS:
        return
    name, floor = FLOORS[package]
    version = getattr(sys.modules.get(package), "__version__", None)
    if version is None:
        from importlib import metadata  # slow to import

        with contextlib.suppress(metadata.PackageNotFoundError):
            version = metadata.version(name.partition("[")[0])
    if [0] < _numbers(str(version)) < _numbers(floor):  # a build from source may call itself "0+unknown"
        raise MissingExtraError(
            f"{purpose} needs {package} {floor} or later, and {version} is installed. "
            f'Upgrade it with: pip install --upgrade "{name}>={floor}"'
        )


def _numbers(version: str) -> list[int]:
    release = re.match(r"\d+(\.\d+)*", version)
    return [int(number) for number in release[0].split(".")] if release else []
