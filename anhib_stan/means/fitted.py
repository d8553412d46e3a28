"""The prior that a fit of normal means has learned, and how a result holds it."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from ..labels import decode_labels, encode_labels
from ..mixture.binning import Values
from ..mixture.normals import Mixture
from ..result import DRAW_DIMS, Result, group, pooled
from .data import Data
from .variances import VariancePrior

# From this many degrees of freedom, Student's t is taken for the normal.
_NORMAL_FROM = 2000
# The draws of a blend of cells, each of which adds its components.
_BLENDED_DRAWS = 250


@dataclasses.dataclass(frozen=True)
class Units:
    """How the user's data become the values that mixtures describe."""

    origin: float
    unit: float
    variances: VariancePrior

    def values(self, data: Data) -> Values:
        """Of every row. Those that were not measured have no meaning yet."""
        se, df = data.se, data.df
        if df is not None:
            errors = np.full(len(df), self.unit) if se is None else se
            se, df = self.variances.moderate(errors, np.where(data.measured, df, np.inf))
            se = np.where(data.measured, se, errors)
            df = None if df.min() >= _NORMAL_FROM else df
        if se is not None:
            se = None if (se == self.unit).all() else se / self.unit
        return Values((data.x - self.origin) / self.unit, se, df)


@dataclasses.dataclass(frozen=True)
class Fitted:
    """A mixture for each group and band: the `rows` of the one at its `source`."""

    units: Units
    mixtures: list[Mixture]
    source: np.ndarray
    rows: np.ndarray
    # The groups' labels, the relative standard errors between bands, and the values in each cell.
    groups: pd.Index | None
    edges: np.ndarray
    counts: np.ndarray
    # The draws that are in use.
    draws: np.ndarray

    def mixture(self, group: int, band: int) -> Mixture:
        whole = self.mixtures[self.source[group, band]]
        own = whole[self.rows[self.draws, group, band]]
        return dataclasses.replace(
            own, scale=whole.scale[self.draws], shift=whole.shift[self.draws]
        )

    def thinned(self, draws: np.ndarray) -> Self:
        return dataclasses.replace(self, draws=draws)

    def shares(self, group: int | None, band: int | None) -> dict[tuple[int, ...], float]:
        """The cells of a group and a band, where None is any, and their shares of its values."""
        counts = {
            cell: count + 1e-9
            for cell, count in np.ndenumerate(self.counts)
            if group in (None, cell[0]) and band in (None, cell[1])
        }
        total = sum(counts.values())
        return {cell: count / total for cell, count in counts.items()}

    def blend(self, group: int | None, band: int | None) -> Mixture:
        """The prior of a value from those cells."""
        if group is not None and band is not None:
            return self.mixture(group, band)
        shares = self.shares(group, band)
        if len(shares) == 1:
            return self.mixture(*next(iter(shares)))
        few = self.thinned(self.draws[:: max(1, len(self.draws) // _BLENDED_DRAWS)])
        parts = [few.mixture(*cell) for cell in shares]
        log_weight = [p.log_weight + np.log(s) for p, s in zip(parts, shares.values(), strict=True)]
        variance, first = np.hstack([part.variance for part in parts]), parts[0]
        blend = Mixture(np.hstack(log_weight), variance, first.scale, first.shift)
        if any(part.location is not None for part in parts):
            return dataclasses.replace(blend, location=np.hstack([p.locations for p in parts]))
        return blend

    def group_of(self, labels: pd.Index) -> np.ndarray:
        """The position of each label among the groups. A missing one gets -1."""
        if self.groups is None:
            raise ValueError("This fit was made without groups, so it takes none.")
        found = self.groups.get_indexer(labels)
        if (unseen := (found < 0) & ~labels.isna()).any():
            raise ValueError(f"The fit has no group {labels[unseen].tolist()[0]!r}.")
        return found

    def cell_of(self, data: Data, values: Values) -> np.ndarray:
        """A number for each row's group and band, which `prior_of` takes."""
        band = np.searchsorted(self.edges, values.errors) if len(self.edges) else 0
        member = np.full(len(data.x), -1) if data.groups is None else self.group_of(data.groups)
        return (member + 1) * self.source.shape[1] + band

    def prior_of(self, cell: int) -> Mixture:
        member, band = divmod(cell, self.source.shape[1])
        return self.blend(member - 1 if member else None, band)

    def variables(self, chains: int) -> dict[str, Any]:
        """The `mixture` group of a result."""
        variables: dict[str, Any] = {}
        for suffix, mixture in zip(_suffixes(len(self.mixtures)), self.mixtures, strict=True):
            for name, (dims, values) in mixture.variables(chains, suffix).items():
                variables[name] = [d if d in DRAW_DIMS else d + suffix for d in dims], values
        if self.source.size > 1 or self.groups is not None:
            cell = ("group", "band")
            variables |= {
                "source": (cell, self.source),
                "row": ((*DRAW_DIMS, *cell), self.rows.reshape(chains, -1, *self.source.shape)),
                "count": (cell, self.counts),
                "band_start": ("band", np.append(0, self.edges)),
            }
        return variables | ({} if self.groups is None else encode_labels(self.groups, "group"))

    @classmethod
    def from_result(cls, result: Result) -> Self:
        stored, attrs = group(result, "mixture"), result.attrs
        variances = VariancePrior(attrs.get("se_prior_scale", 1.0), attrs.get("se_prior_df", 0.0))
        units = Units(attrs["origin"], attrs["noise_scale"], variances)
        count = 1 + (int(stored["source"].max()) if "source" in stored else 0)
        mixtures = [Mixture.from_dataset(stored, suffix) for suffix in _suffixes(count)]
        draws = np.arange(len(mixtures[0]))
        if "source" not in stored:
            one, rows = np.ones((1, 1), int), draws[:, None, None]
            return cls(units, mixtures, 0 * one, rows, None, np.empty(0), one, draws)
        source = stored["source"].to_numpy()
        groups = decode_labels(stored, "group") if "group_label_0" in stored else None
        edges, counts = stored["band_start"].to_numpy()[1:], stored["count"].to_numpy()
        return cls(units, mixtures, source, pooled(stored, "row"), groups, edges, counts, draws)


def _suffixes(count: int) -> list[str]:
    return ["", *(f"_{at}" for at in range(1, count))]


def stored_data(result: Result, fitted: Fitted) -> Data:
    """The data that a result was fitted to."""
    constants, x = group(result, "constant_data"), group(result, "observed_data")["x"].to_numpy()
    se, df, member, measured = (
        constants[name].to_numpy() if name in constants else None
        for name in ("se", "df", "member", "measured")
    )
    if measured is None:
        measured = np.ones(len(x), bool)
    else:
        x, measured = constants["x_given"].to_numpy(), measured.astype(bool)
    groups = None
    if fitted.groups is not None:
        groups = pd.CategoricalIndex(pd.Categorical.from_codes(member, fitted.groups))
    return Data(x, decode_labels(constants, "unit"), measured, se, df, groups)


def by_cell(cell: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each number that occurs, and where."""
    if cell.min() == cell.max():
        yield int(cell[0]), slice(None)
    else:
        yield from pd.Series(cell).groupby(cell).indices.items()


def with_known_noise(prior: Mixture) -> Mixture:
    """The same prior, for errors that do not share the uncertainty of the fit's sigma."""
    return dataclasses.replace(prior.stretched(prior.scale), scale=np.ones(len(prior)))


def reaching(prior: Mixture, largest: float) -> Mixture:
    """The prior with a Cauchy's tail past its widest normal, so that far values stay unshrunk."""
    last = prior.variance[0].argmax()
    widest = math.sqrt(prior.variance[:, last].min())
    if largest <= widest:
        return prior
    factor = 10.0 ** np.arange(1, math.log10(largest / widest) + 1.5)
    more = {
        "log_weight": prior.log_weight[:, [last]] - np.log(factor),
        "variance": prior.variance[:, [last]] * factor**2,
        "location": np.zeros((len(prior), len(factor))),
    }
    longer = {
        k: np.hstack([v, more[k]]) for k, v in vars(prior).items() if k in more and v is not None
    }
    return dataclasses.replace(prior, **longer)
