"""What all plots share: axes, legends and labels."""

from typing import TYPE_CHECKING, Any

from ..result import Result, setup_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More marks than a figure has pixels only cost time.
MOST_MARKS = 4000
_LONGEST_LABEL = 40
# The width of a legend's letter, and the height of an axis's ticks and label.
_LETTER_INCHES, _AXIS_INCHES = 0.065, 0.42


def check_setup(idata: Result, wanted: str, plot: str) -> None:
    if setup_of(idata) != wanted:
        raise ValueError(f"idata is a {setup_of(idata)} fit, and {plot} needs a {wanted} fit.")


def new_axes(ax: "Axes | None", size: tuple[float, float] = (6, 4.5)) -> "Axes":
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def legend(ax: "Axes", marks: list[Any], labels: Any) -> None:
    """A legend below the axes, where it covers nothing, if the figure makes room for it there."""
    from matplotlib.transforms import ScaledTranslation

    texts = [shorten(label) for label in labels]
    place: dict[str, Any] = {}
    if ax.figure.get_layout_engine() is not None:
        letters = ax.bbox.width / ax.figure.dpi / _LETTER_INCHES
        below = ScaledTranslation(0, -_AXIS_INCHES, ax.figure.dpi_scale_trans)
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "bbox_transform": ax.transAxes + below,
            # A mark takes up six letters.
            "ncols": max(1, int(letters / (6 + max(map(len, texts))))),
            "frameon": False,
        }
    for text in ax.legend(marks, texts, fontsize="small", **place).get_texts():
        text.set_parse_math(False)


def shorten(label: Any) -> str:
    """Long labels lose their middle, since they often differ only at the end."""
    text, half = str(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
