"""Type names that every layer uses."""

import os

PathLike = str | os.PathLike[str]

Key = str | int
