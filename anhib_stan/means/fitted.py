"""The prior that a fit of normal means has learned, and how a result holds it."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..labels import decode_labels, encode_labels
from ..mixture.binning import Values
from ..mixture.normals import Mixture
from ..result import DRAW_DIMS, Result, group, pooled
from .data import Data
from .variances import VariancePrior

# From this many degrees of freedom, Student's t is taken for the normal.
_NORMAL_FROM = 2000
# The draws of a blend of subgroups, each of which adds its components.
_BLENDED_DRAWS = 250
_BY_COMPONENT = ("log_weight", "variance", "location")


class Units(NamedTuple):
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
    """A mixture for each group and stratum: the `rows` of the one at its `source`."""

    units: Units
    mixtures: list[Mixture]
    source: np.ndarray
    rows: np.ndarray
    # In each draw, for all of them.
    scale: np.ndarray
    shift: np.ndarray
    # The groups' labels, the relative errors between strata, and the values in each subgroup.
    groups: pd.Index | None
    edges: np.ndarray
    counts: np.ndarray

    @property
    def strata(self) -> list[str]:
        """Their labels, with the digits that tell them apart."""
        edges = self.units.unit * self.edges
        digits = next(d for d in range(3, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges))
        ends = [f"{edge:.{digits}g}" for edge in edges]
        inner = [f"{low} < se ≤ {high}" for low, high in itertools.pairwise(ends)]
        return [f"se ≤ {ends[0]}", *inner, f"se > {ends[-1]}"] if ends else []

    def mixture(self, group: int, stratum: int) -> Mixture:
        own = self.mixtures[self.source[group, stratum]][self.rows[:, group, stratum]]
        return dataclasses.replace(own, scale=self.scale, shift=self.shift)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        return dataclasses.replace(
            self, rows=self.rows[draws], scale=self.scale[draws], shift=self.shift[draws]
        )

    def shares(self, group: int | None, stratum: int | None) -> dict[tuple[int, int], float]:
        """The subgroups of a group and a stratum, where None is any, and their shares."""
        groups, strata = (
            range(size) if at is None else [at]
            for at, size in zip((group, stratum), self.counts.shape, strict=True)
        )
        counts = {at: self.counts[at] + 1e-9 for at in itertools.product(groups, strata)}
        total = sum(counts.values())
        return {at: count / total for at, count in counts.items()}

    def blend(self, group: int | None, stratum: int | None) -> Mixture:
        """The prior of a value from those subgroups."""
        shares = self.shares(group, stratum)
        if len(shares) == 1:
            return self.mixture(*next(iter(shares)))
        few = self[:: max(1, len(self.rows) // _BLENDED_DRAWS)]
        parts = [few.mixture(*at) for at in shares]
        log_weight = [p.log_weight + np.log(s) for p, s in zip(parts, shares.values(), strict=True)]
        variance = np.hstack([part.variance for part in parts])
        located = any(part.location is not None for part in parts)
        location = np.hstack([part.locations for part in parts]) if located else None
        return Mixture(np.hstack(log_weight), variance, few.scale, few.shift, location)

    def group_of(self, labels: pd.Index) -> np.ndarray:
        """The position of each label among the groups. A missing one gets -1."""
        if self.groups is None:
            raise ValueError("This fit was made without groups, so it takes none.")
        found = self.groups.get_indexer(labels)
        if (unseen := (found < 0) & ~labels.isna()).any():
            raise ValueError(f"The fit has no group {labels[unseen].tolist()[0]!r}.")
        return found

    def subgroup_of(self, data: Data, values: Values) -> np.ndarray:
        """A number for each row's group and stratum, which `prior_of` takes."""
        stratum = np.searchsorted(self.edges, values.errors) if len(self.edges) else 0
        member = np.full(len(data.x), -1) if data.groups is None else self.group_of(data.groups)
        return (member + 1) * self.source.shape[1] + stratum

    def prior_of(self, subgroup: int) -> Mixture:
        member, stratum = divmod(subgroup, self.source.shape[1])
        return self.blend(member - 1 if member else None, stratum)

    def constants(self, data: Data) -> dict[str, Any]:
        """The `constant_data` group of a result."""
        columns = {"se": data.se, "df": data.df}
        if data.groups is not None:
            columns["member"] = self.group_of(data.groups)
        if not data.measured.all():
            columns |= {"measured": data.measured.astype(np.int8), "x_given": data.x}
        stored = {name: ("unit", x.copy()) for name, x in columns.items() if x is not None}
        return encode_labels(data.labels, "unit") | stored

    def data_of(self, result: Result) -> Data:
        """The data that were fitted."""
        constants, groups = group(result, "constant_data"), None
        stored = {name: column.to_numpy() for name, column in constants.items()}
        x = stored.get("x_given", group(result, "observed_data")["x"].to_numpy())
        if self.groups is not None:
            groups = pd.CategoricalIndex(pd.Categorical.from_codes(stored["member"], self.groups))
        labels, measured = decode_labels(constants, "unit"), stored.get("measured", np.ones(len(x)))
        return Data(x, labels, measured > 0, stored.get("se"), stored.get("df"), groups)

    def variables(self, chains: int) -> dict[str, Any]:
        """The `mixture` group of a result."""
        if self.source.size == 1 and self.groups is None:
            return self.mixture(0, 0).variables(chains)
        axes = ("group", "band")
        variables: dict[str, Any] = {
            "scale": (DRAW_DIMS, self.scale.reshape(chains, -1)),
            "shift": (DRAW_DIMS, self.shift.reshape(chains, -1)),
            "source": (axes, self.source),
            "row": ((*DRAW_DIMS, *axes), self.rows.reshape(chains, -1, *self.source.shape)),
            "count": (axes, self.counts),
            "band_start": ("band", np.append(0, self.edges)),
        }
        # Any draw may use any row, so a slice of the draws must leave these whole.
        for suffix, mixture in zip(_suffixes(self.source), self.mixtures, strict=False):
            for name in _BY_COMPONENT:
                if (values := getattr(mixture, name)) is not None:
                    variables[name + suffix] = ("particle", "component" + suffix), values
        return variables | ({} if self.groups is None else encode_labels(self.groups, "group"))

    @classmethod
    def from_result(cls, result: Result) -> Self:
        stored, attrs = group(result, "mixture"), result.attrs
        law = (attrs.get(f"se_prior_{k}", v) for k, v in VariancePrior()._asdict().items())
        units = Units(attrs["origin"], attrs["noise_scale"], VariancePrior(*law))
        drawn = pooled(stored, "scale"), pooled(stored, "shift")
        if "source" not in stored:
            mixtures, one = [Mixture.from_dataset(stored)], np.ones((1, 1), int)
            rows = np.arange(len(mixtures[0]))[:, None, None]
            return cls(units, mixtures, 0 * one, rows, *drawn, None, np.empty(0), one)
        source, rows = stored["source"].to_numpy(), pooled(stored, "row")
        mixtures = [_particles(stored, suffix) for suffix in _suffixes(source)]
        if rows.max() >= len(mixtures[0]):
            raise ValueError("idata was saved in format 2 with groups, and needs all its draws.")
        groups = decode_labels(stored, "group") if "group_label_0" in stored else None
        edges, counts = stored["band_start"].to_numpy()[1:], stored["count"].to_numpy()
        return cls(units, mixtures, source, rows, *drawn, groups, edges, counts)


def _suffixes(source: np.ndarray) -> list[str]:
    return ["", *(f"_{at + 1}" for at in range(source.max()))]


def _particles(stored: xr.Dataset, suffix: str) -> Mixture:
    """Format 2 has the axes (chain, draw) in place of the particle."""
    names = [name for name in _BY_COMPONENT if name + suffix in stored]
    shape = (-1, stored.sizes["component" + suffix])
    found = {name: stored[name + suffix].to_numpy().reshape(shape) for name in names}
    size = len(found["variance"])
    return Mixture(**found, scale=np.ones(size), shift=np.zeros(size))


def by_number(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each number that occurs, and where."""
    if numbers.min() == numbers.max():
        yield int(numbers[0]), slice(None)
    else:
        yield from pd.Series(numbers).groupby(numbers).indices.items()
