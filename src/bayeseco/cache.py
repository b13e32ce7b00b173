"""Where compiled code and downloaded data are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """``BAYESECO_CACHE_DIR``, or else the user's private cache folder."""
    return Path(os.environ.get("BAYESECO_CACHE_DIR") or platformdirs.user_cache_dir("bayeseco"))
