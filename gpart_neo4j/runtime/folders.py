"""Where gpart keeps things on this machine."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """The folder for the embedded server's data, and for the models of graphs in files."""
    chosen = os.environ.get("GPART_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_data_path("gpart")


def cache_folder() -> Path:
    """The folder for downloads, which are fetched again if they are deleted."""
    return platformdirs.user_cache_path("gpart")
