"""Results as matplotlib figures.

Each function takes ``ax=`` or ``fig=`` and returns it. None shows a window or changes global style.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
