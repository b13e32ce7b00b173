"""The one way that bayeseco writes a file: whole, or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayeseco.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of ``path`` once it is safely on disk."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise DataError(
            f"Could not write {target}: {error.strerror or error}. Any earlier file there is unchanged. "
            "Check that the folder exists, can be written to and has free space."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
