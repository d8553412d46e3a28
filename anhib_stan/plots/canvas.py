"""What all plots share: axes, legends and labels."""

from typing import TYPE_CHECKING, Any

from ..result import Result, setup_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More marks than a figure has pixels only cost time.
MOST_MARKS = 4000
_LONGEST_LABEL = 40


def check_setup(idata: Result, wanted: str, plot: str) -> None:
    if setup_of(idata) != wanted:
        raise ValueError(f"idata is a {setup_of(idata)} fit, and {plot} needs a {wanted} fit.")


def new_axes(ax: "Axes | None", size: tuple[float, float] = (6, 4.5)) -> "Axes":
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def legend(ax: "Axes", marks: list[Any], labels: Any) -> None:
    for text in ax.legend(
        marks, [shorten(label) for label in labels], fontsize="small"
    ).get_texts():
        text.set_parse_math(False)


def shorten(label: Any) -> str:
    """Long labels lose their middle, since they often differ only at the end."""
    text, half = str(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
