"""Keep BLAS on one thread during a fit."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock, _limit, _users = threading.Lock(), ExitStack(), 0
_controller = functools.cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """The matrices are small, so its idle threads only spin on the cores that the chains need.

    Fits may overlap in the user's threads. The last to end puts the setting back.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
