"""What PyInstaller cannot see by reading our imports."""

from PyInstaller.utils.hooks import collect_submodules

# Public names and commands load on first use.
hiddenimports = collect_submodules("embeddings", filter=lambda name: "_pyinstaller" not in name)
# Compiled kernels are cached under a hash of their sources.
module_collection_mode = {"embeddings.kernels": "py"}
