"""One progress bar for every long run."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 2.0


@contextmanager
def progress_bar(description: str, total: int, show: bool | None = None) -> Iterator[Callable[[int], None]]:
    """Give a function that reports how much is done. By default the bar appears only if the run is long."""
    appears = time.monotonic() + (0.0 if show else QUIET_SECONDS)
    bar = None

    def update(completed: int) -> None:
        nonlocal bar
        if show is False or time.monotonic() < appears:
            return
        if bar is None:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            console = Console(stderr=True)
            watched = show or console.is_terminal or console.is_jupyter
            bar = stack.enter_context(Progress(console=console, transient=not show, disable=not watched))
            bar.add_task(escape(description), total=total)
        bar.update(bar.task_ids[0], completed=completed)

    with ExitStack() as stack:
        yield update
