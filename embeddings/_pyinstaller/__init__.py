"""PyInstaller finds the hook in this folder through an entry point in setup.cfg."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
