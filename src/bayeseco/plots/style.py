"""The one look that all plots share."""

import textwrap

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
NEGATIVE, POSITIVE = COLOURS[:2]
GREY = "#7F7F7F"
BAND_ALPHA = 0.22


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(text: object, width: int = 40) -> str:
    """A user's text, wrapped, and safe from being read as mathematics or as a hidden legend entry."""
    plain = textwrap.fill(str(text), width).replace("$", r"\$")
    return f" {plain}" if plain.startswith("_") else plain


def axes(ax: Axes | None, size: tuple[float, float] = (5.5, 3.8)) -> Axes:
    """The user's axes or new ones, in the house style."""
    if ax is None:
        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(
    fig: Figure | None, count: int, columns: int, size: tuple[float, float] = (3.4, 2.4)
) -> tuple[Figure, list[Axes]]:
    """``count`` axes of the given size each, row by row, on the user's figure or a new one."""
    columns = min(columns, count)
    rows = -(-count // columns)
    if fig is None:
        fig = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return fig, [axes(fig.add_subplot(rows, columns, index + 1)) for index in range(count)]
