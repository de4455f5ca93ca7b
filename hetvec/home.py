"""Where hetvec keeps things on disk."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def home() -> Path:
    """Runs, encoders and the managed server's data: `HETVEC_HOME`, created for its owner only."""
    path = Path(os.environ.get("HETVEC_HOME") or user_data_path("hetvec")).expanduser().absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def cache() -> Path:
    """Downloads, which every home shares and which are safe to delete: `HETVEC_CACHE`."""
    path = Path(os.environ.get("HETVEC_CACHE") or user_cache_path("hetvec")).expanduser().absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path
