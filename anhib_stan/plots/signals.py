"""Plots of wavelet fits."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inputs import brief
from ..labels import decode_labels
from ..result import Result, group
from ..summaries import estimates
from ..wavelets.description import is_posterior
from ..wavelets.grid import as_times
from .canvas import check_setup, legend, new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 16
# Longer signals are drawn as the range within each of so many columns.
_MOST_DOTS, _COLUMNS = 20_000, 2000


def plot_signal(
    idata: Result,
    prob: float = 0.95,
    ax: "Axes | None" = None,
    *,
    channel: Any = None,
    simultaneous: bool = False,
) -> "Axes":
    """A denoised signal with its band over the data, or a denoised image beside the noisy one.

    Each channel of a signal gets a panel, and three channels of an image are its colours, unless
    `channel` gives the label of one. In a given `ax`, an image is shown without the noisy one.
    A `simultaneous` band holds the whole curve at once.
    """
    check_setup(idata, "wavelet", "plot_signal")
    y, table = group(idata, "observed_data")["y"], estimates(idata, prob, simultaneous=simultaneous)
    fit = xr.Dataset({name: (y.dims, table[name].to_numpy().reshape(y.shape)) for name in table})
    fit["y"] = y.variable
    fit.attrs["label"] = "posterior mean" if is_posterior(idata) else "pseudo-posterior mean"
    chosen = _channels(idata, channel)
    if "time" not in y.dims:
        if chosen:
            if len(chosen) not in (1, 3):
                raise ValueError(f"The image has {len(chosen)} channels. Pass one as channel.")
            fit = fit.isel(channel=list(chosen)).squeeze().transpose("row", "column", ...)
        return _draw_image(fit["y"].to_numpy(), fit["mean"].to_numpy(), fit.attrs["label"], ax)

    names = chosen or {0: idata.attrs.get("y_name", "y")}
    panels = _panels(ax, len(names))
    band = f"{100 * prob:g}% {'simultaneous' if simultaneous else 'pointwise'} band"
    time, order = _times(idata)
    for panel, (at, name) in zip(panels, names.items(), strict=True):
        _draw_signal(panel, time, fit.isel(time=order, channel=at, missing_dims="ignore"), band)
        panel.set_ylabel(shorten(name), parse_math=False)
    panels[-1].set_xlabel(shorten(time.name or "time"), parse_math=False)
    legend(panels[-1], *panels[-1].get_legend_handles_labels())
    return panels[0]


def plot_noise(idata: Result, ax: "Axes | None" = None, *, channel: Any = None) -> "Axes":
    """The noise sd of a wavelet fit: at each point if it varies, and otherwise by level.

    Noise that is both varying and correlated gets a panel for each, unless `ax` is given.
    """
    check_setup(idata, "wavelet", "plot_noise")
    if "noise" not in idata.attrs:
        raise ValueError("idata was saved before fits held a noise model. Fit it again.")
    noise, chosen = group(idata, "noise"), _channels(idata, channel)
    each = {
        name: noise.isel(channel=at, missing_dims="ignore")
        for at, name in (chosen or {0: None}).items()
    }
    views = [_draw_noise_by_point] if "sd" in noise else []
    if not views or (ax is None and "correlated" in idata.attrs["noise"]):
        views.append(_draw_noise_by_level)
    panels = _panels(ax, len(views), share=False)
    for panel, draw in zip(panels, views, strict=True):
        draw(panel, idata, each)
    panels[0].set_title(f"{idata.attrs['noise']} noise")
    if len(each) > 1 and panels[-1].lines:
        legend(panels[-1], list(panels[-1].lines), each)
    return panels[0]


def _channels(idata: Result, channel: Any) -> dict[int, Any]:
    """The position and label of the channel asked for, or of each."""
    labels = []
    if "channel" in group(idata, "signal").dims:
        labels = list(decode_labels(group(idata, "constant_data"), "channel"))
    if channel is None:
        return dict(enumerate(labels))
    if channel not in labels:
        raise ValueError(f"channel {brief(channel)} is not among the fit's: {labels[:20]}.")
    return {labels.index(channel): channel}


def _panels(ax: "Axes | None", count: int, share: bool = True) -> list["Axes"]:
    if count == 1:
        return [new_axes(ax, (8, 4))]
    if ax is not None or count > _MOST_PANELS:
        room = "ax holds one" if ax is not None else f"a figure holds {_MOST_PANELS}"
        raise ValueError(f"The fit has {count} channels, and {room}. Pass one as channel.")
    import matplotlib.pyplot as plt

    size = (8, max(6, 1.2 * count))
    return list(plt.subplots(count, figsize=size, sharex=share, layout="constrained")[1])


def _times(idata: Result) -> tuple[pd.Index, np.ndarray]:
    """The sorted times of a signal, and the order that sorts its points."""
    labels = decode_labels(group(idata, "constant_data"), "time")
    time = as_times(labels) if idata.attrs.get("placed_by_index", 1) else None
    if time is None:
        time = pd.RangeIndex(len(labels), name="position")
    elif isinstance(time, pd.PeriodIndex):
        time = time.to_timestamp()
    elif isinstance(time, pd.TimedeltaIndex):
        time = time.total_seconds().rename(f"{time.name or 'time'} (s)")
    order = time.argsort()
    return time[order], order


def _draw_signal(ax: "Axes", time: pd.Index, fit: xr.Dataset, band: str) -> None:
    y, lower, upper = (fit[name].to_numpy() for name in ("y", "lower", "upper"))
    starts = np.arange(0, len(y), 1 if len(y) <= _MOST_DOTS else len(y) // _COLUMNS)

    def envelope(low: np.ndarray, high: np.ndarray, **style: Any) -> None:
        ends = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        ax.fill_between(time[starts], *ends, linewidth=0, **style)

    if len(y) <= _MOST_DOTS:
        size = float(np.clip(80 / len(y) ** 0.45, 1.8, 6))
        ax.plot(time, y, ".", color="0.4", ms=size, mew=0, label="data", zorder=0)
    else:
        envelope(y, y, color="0.7", label="data")
    envelope(lower, upper, color="C0", alpha=0.4, label=band)
    ax.plot(time, fit["mean"], color="navy", linewidth=0.8, label=fit.attrs["label"])


def _draw_image(y: np.ndarray, mean: np.ndarray, label: str, ax: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt

    if ax is None:
        size = (9, float(np.clip(4 * y.shape[0] / y.shape[1] + 0.6, 2.5, 8)))
        noisy, ax = plt.subplots(1, 2, figsize=size, sharey=True, layout="constrained")[1]
        shown = {noisy: y, ax: mean}
        noisy.set_title("data")
        ax.set_title(label)
    else:
        shown = {ax: mean}
    for panel, picture in shown.items():
        if picture.ndim == 2:
            image = panel.imshow(picture, "gray", vmin=np.nanmin(y), vmax=np.nanmax(y))
        else:
            # The noise's wider range would wash the colours out.
            low, high = np.quantile(mean, [0.001, 0.999])
            panel.imshow(np.clip(np.nan_to_num((picture - low) / (high - low)), 0, 1))
        panel.set_xlabel("column")
    next(iter(shown)).set_ylabel("row")
    if mean.ndim == 2:
        ax.figure.colorbar(image, ax=list(shown), label="value", shrink=0.9)
    return ax


def _draw_noise_by_point(ax: "Axes", idata: Result, each: dict[Any, xr.Dataset]) -> None:
    if "time" not in group(idata, "noise").dims:
        sd = np.sqrt(np.mean([noise["sd"] ** 2 for noise in each.values()], axis=0))
        ax.figure.colorbar(ax.imshow(sd, vmin=0), ax=ax, label="noise sd")
        ax.set(xlabel="column", ylabel="row")
        return
    time, order = _times(idata)
    for noise in each.values():
        ax.plot(time, noise["sd"].to_numpy()[order], linewidth=1)
    ax.set_xlabel(shorten(time.name or "time"), parse_math=False)
    _label_sd(ax)


def _draw_noise_by_level(ax: "Axes", idata: Result, each: dict[Any, xr.Dataset]) -> None:
    for noise in each.values():
        ax.plot(noise["noise_level"], noise["sd_by_level"], "o-")
    ax.set(xlabel="level (1 is the finest)", xticks=noise["noise_level"])
    _label_sd(ax)


def _label_sd(ax: "Axes") -> None:
    """On a log scale if the lines are far apart, and otherwise from 0."""
    sizes = [np.asarray(line.get_ydata()).mean() for line in ax.lines]
    if 0 < 10 * min(sizes) < max(sizes):
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.1 * ax.dataLim.y1)
    ax.set_ylabel("noise sd")
