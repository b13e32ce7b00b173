"""Tables from files, and from whatever a user hands to a model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bayeseco.errors import DataError, listed


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a table."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {file}.")
    if file.suffix.lower() == ".rdata":
        import rdata

        return next(iter(rdata.read_rda(file).values())).reset_index(drop=True).rename(columns=str)
    first = file.read_text().partition("\n")[0]
    separator = next((mark for mark in ";\t," if mark in first), r"\s+")
    decimal = "," if separator == ";" and "," in file.read_text() else "."
    return pd.read_csv(file, sep=separator, decimal=decimal)


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame from a path, a pandas or polars frame, or a dict of columns."""
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, Mapping):
        data = pd.DataFrame(dict(data))
    elif not isinstance(data, pd.DataFrame):
        data = data.to_pandas()
    if not data.columns.is_unique:
        raise DataError(f"Column names are repeated: {listed(data.columns[data.columns.duplicated()])}.")
    return data
