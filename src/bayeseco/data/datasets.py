"""Example data sets: small ones are bundled, and the rest are fetched from pinned sources."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from bayeseco.errors import DataError, suggest

_GITHUB = "https://raw.githubusercontent.com"
_WORKSHOP = f"{_GITHUB}/oliviergimenez/Bayesian_Workshop/309d0866a6112dd350840c79fcecd0639e012011/dat"
_EE509 = f"{_GITHUB}/mdietze/EE509/4b2d63b648071b9bd9f173ed67d8086c23caffac/data"
_ABN = f"{_GITHUB}/furrer-lab/abn/4e11bf4ceacec580199ba1660426a2c7d0fc8d84/data"
_SYSDIMET = f"{_GITHUB}/turkiaj/personal-effects-supplemental/63fdd278b54b075c473b70483f27449a8e09fc67/data"
_RMARK = f"{_GITHUB}/jlaake/RMark/63fb155cec97fe6eaaf9bcd15ba5af07895c84ae/RMark/inst/extdata"
_R2UCARE = f"{_GITHUB}/oliviergimenez/R2ucare/5959e76258688eaeaad401363068fccb023a73a5/inst/extdata"


@dataclass(frozen=True)
class _Source:
    file: str  # its place under BAYESECO_DATA_DIR
    origin: str  # the address of its folder, or the R package that holds it
    sha256: str | None = None
    options: dict[str, Any] = field(default_factory=dict)


_BUNDLED = ("anemones", "deer", "dipper_marray", "hens", "storks")
_SOURCES = {
    "aa": _Source(
        "mark/aa.inp",
        _RMARK,
        "930c4dbc69034f8bf820487ddaa64424b7ba1f00ff9c6d144bd739670ef31a25",
        {"groups": {"group": ["poor", "good"]}},
    ),
    "capsid": _Source(
        "mark/capsid.inp", _RMARK, "a1ed7f4b68ad75ca2e2a8bbff9b0450249b7178fffe3802911a9c90bd82cc6b6"
    ),
    "cbpp": _Source("cbpp.csv", "lme4"),
    "dipper": _Source(
        "mark/dipper.inp",
        _RMARK,
        "3de419ffd3a0e1198ab32179a549c49a875abee7ff35a507fe609bdfc5d7a927",
        {"groups": {"sex": ["male", "female"]}},
    ),
    "ex5": _Source("ex5data.RData", _ABN, "cd9b271c43b4195610c7a40a62c714f366f21220f1598240b1b7978f9237a517"),
    "indcov1": _Source(
        "mark/indcov1.inp",
        _RMARK,
        "f0b4699adc1de8334299c69e67a62c2bf660cf92b22da5af718ac9c103168214",
        {"covariates": ["mass", "mass2"]},
    ),
    "pinecones": _Source(
        "pinecones.txt", _EE509, "a8e695ae5e297785a99154968cf4b379a34c797bcf7e326e12480d854b9f0436"
    ),
    "plants": _Source(
        "VMG.csv", _WORKSHOP, "ca24a75a147f31fe3bca427bb152a183cee44ddda9d9257704a611865aee59bc"
    ),
    "salamanders": _Source("salamanders.csv", "glmmTMB"),
    "sleepstudy": _Source("sleepstudy.csv", "lme4"),
    "sysdimet": _Source(
        "SYSDIMET_diet.csv", _SYSDIMET, "93dc6867f1d362448eed4f5ecb6ba050742e4c137a0419b467daf789a6b0ee82"
    ),
    "sysdimet_description": _Source(
        "SYSDIMET_data_description.csv",
        _SYSDIMET,
        "4d4261cd993d1a3da073bab606c30775539029fac0cbb66e32320ec4f487d982",
    ),
    "wolf": _Source(
        "mark/wolf.inp", _R2UCARE, "782be57325d5d290fd84047c0f222773418f9994e51f89238912ccfd91f9dd74"
    ),
}


def names() -> list[str]:
    """The names that `load` takes.

    Examples
    --------
    >>> "storks" in names()
    True
    """
    return sorted([*_BUNDLED, *_SOURCES])


def load(name: str) -> Any:
    """Load an example data set.

    A data set that is not bundled is read from the folder named by ``BAYESECO_DATA_DIR`` if it is there.
    Otherwise it is downloaded once, checked against its SHA-256 and kept in the user's cache folder.

    Parameters
    ----------
    name
        One of `names`, or the name of the data set's file without its ending.

    Returns
    -------
    DataFrame or Histories
        `Histories` for capture-recapture data.

    Examples
    --------
    >>> load("storks").shape
    (23, 4)
    """
    from bayeseco.data.tables import read_table

    known = {PurePosixPath(source.file).stem.casefold(): key for key, source in _SOURCES.items()}
    key = known.get(str(name).casefold(), str(name).casefold())
    if key == "dipper_marray":
        from bayeseco.data.histories import Histories

        return Histories.from_marray(_bundled(key))
    if key in _BUNDLED:
        return read_table(_bundled(key))
    if key not in _SOURCES:
        raise DataError(f"There is no data set {name!r}. {suggest(name, names())}")
    path = _fetch(key, _SOURCES[key])
    if path.suffix == ".inp":
        from bayeseco.data.history_files import read_histories

        return read_histories(path, **_SOURCES[key].options)
    return read_table(path)


def _bundled(name: str) -> Path:
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[2] / "data"  # a checkout
    return folder / f"{name}.csv"


def _fetch(name: str, source: _Source) -> Path:
    folder = os.environ.get("BAYESECO_DATA_DIR")
    if folder and (local := Path(folder).expanduser() / source.file).is_file():
        return local
    way_out = (
        f"save it as {Path(folder) / source.file}, under BAYESECO_DATA_DIR"
        if folder
        else f"save it as {source.file} in a folder, and set BAYESECO_DATA_DIR to that folder"
    )
    if source.sha256 is None:
        raise DataError(
            f"The data set {name!r} is not bundled and has no download. Export it from the R package "
            f"{source.origin} with write.csv(..., row.names = FALSE), {way_out}."
        )
    import pooch

    from bayeseco.cache import cache_folder

    file = PurePosixPath(source.file).name
    url = f"{source.origin}/{file}"
    cache = cache_folder() / "datasets"
    try:
        return Path(pooch.retrieve(url, f"sha256:{source.sha256}", fname=file, path=cache))
    except OSError as error:
        raise DataError(
            f"The data set {name!r} is not bundled, and could not be downloaded to {cache} "
            f"({type(error).__name__}). Check the connection, or get {url} another way, {way_out}."
        ) from error
    except ValueError as error:
        raise DataError(
            f"The download of {name!r} has the wrong SHA-256 checksum and was discarded. "
            f"Try again, or get {url} another way, {way_out}."
        ) from error
