"""Machine code kept on disk, so that each kernel is compiled once for each user.

Numba's own cache notices only edits to a function's own file, and needs the function before it can look it
up. Here each kernel gets a folder, named by a hash of all that it depends on, with a generated module that
forwards to a global ``target``. On a hit Numba loads the code without resolving ``target``, so whatever
makes it, such as a PyTensor graph, is never built. No user text goes into that module.
"""

import functools
import hashlib
import importlib.util
import inspect
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from bayeseco.cache import cache_folder

MODULE = """\
def entry({arguments}):
    return target({arguments})
"""
# An exception cannot leave a C callback, and Numba would return zero as if all were well.
CALLBACK = """\
from math import nan
def entry({arguments}):
    try:
        return target({arguments})
    except Exception:
        return {failure}
"""
_loaded: dict[str, Any] = {}
_lock = threading.RLock()


def cached(function: Any, signature: str, *, callback: bool = False) -> Any:
    """A module-level ``njit`` function, compiled for one signature. Edits to its package recompile it."""
    source = source_hash(Path(inspect.getfile(function.py_func)).parent)
    return load(f"{source} {function.__module__}.{function.__name__}", lambda: function, signature, callback)


def load(key: str, build: Callable[[], Any], signature: str, callback: bool) -> Any:
    """The kernel known by ``key``: a C callback, or a function that runs without the GIL.

    A callback that fails returns -1 or NaN. ``build`` makes the ``njit`` function, and is called only when
    the cache does not hold it.
    """
    key = f"{key} {signature} {callback}"
    with _lock:
        if key not in _loaded:
            import numba

            versions = f"{numba.__version__} {sys.version} {source_hash(Path(__file__))}"
            name = hashlib.sha256(f"{key} {versions}".encode()).hexdigest()[:24]
            folder = cache_folder() / "kernels" / name
            _loaded[key] = _read(folder, signature, callback) or _write(folder, build, signature, callback)
    return _loaded[key]


@functools.cache
def source_hash(path: Path) -> str:
    """A hash of one source file, or of a package's."""
    return _checksum(sorted(path.rglob("*.py")) if path.is_dir() else [path])


def _checksum(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _contents(folder: Path) -> str:
    return _checksum([folder / "kernel.py", *sorted(folder.rglob("*.nb[ic]"))])


def _read(folder: Path, signature: str, callback: bool) -> Any | None:
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    try:
        # Damaged machine code could crash or give wrong numbers, so it is never loaded.
        if (folder / "checksum").read_text() == _contents(folder):
            # Numba would first set up its whole compiler, which takes longer than most fits. The code needs
            # only its memory runtime.
            rtsys.initialize(cpu_target.target_context)
            with global_compiler_lock, mock.patch.object(cpu_target.target_context, "refresh"):
                return _compile(_entry(folder, None), signature, callback, cache=True)
    except Exception:  # Whatever is wrong with a cache entry, compiling again mends it.
        pass
    return None


def _write(folder: Path, build: Callable[[], Any], signature: str, callback: bool) -> Any:
    from filelock import FileLock
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.sigutils import normalize_signature

    arguments = ", ".join(f"a{index}" for index in range(len(normalize_signature(signature)[0])))
    failure = "-1" if signature.startswith("int") else "nan"
    source = (CALLBACK if callback else MODULE).format(arguments=arguments, failure=failure)
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if made_meanwhile := _read(folder, signature, callback):
                return made_meanwhile
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / "kernel.py").write_text(source)
            entry = _entry(folder, build())
            # Numba would note each callee's module and import them all on loading, PyTensor among them.
            # Only code that handles Python objects needs them.
            with (
                global_compiler_lock,
                mock.patch.object(CompileResult, "_find_referenced_environments", return_value=[]),
            ):
                kernel = _compile(entry, signature, callback, cache=True)
            (folder / "checksum").write_text(_contents(folder))
            return kernel
    except OSError:
        namespace = {"target": build(), "__name__": __name__}
        exec(source, namespace)
        return _compile(namespace["entry"], signature, callback, cache=False)


def _entry(folder: Path, target: Any) -> Any:
    spec: Any = importlib.util.spec_from_file_location(f"bayeseco_kernel_{folder.name}", folder / "kernel.py")
    module: Any = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # Numba finds a cached function's globals by the module's name.
    spec.loader.exec_module(module)
    if target is not None:
        module.target = target
    return module.entry


def _compile(entry: Any, signature: str, callback: bool, cache: bool) -> Any:
    import numba

    if callback:
        return numba.cfunc(signature, cache=cache)(entry)
    return numba.njit(signature, cache=cache, nogil=True)(entry)
