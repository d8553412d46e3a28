"""scikit-learn estimators. They need the `sklearn` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from .linear import regression
from .linear.families import FAMILIES
from .linear.task import dense
from .priors import Prior
from .result import group, pooled
from .summaries import predict

_SPARSE = ("csc", "csr")


def _by_position(**values: Any) -> dict[str, Any]:
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


class _Shrinkage(BaseEstimator):
    def __init__(
        self,
        prior: str | Prior = "anhib",
        *,
        standardize: bool = True,
        fit_intercept: bool = True,
        unshrunk: Any = (),
        chains: int = 4,
        draws: int | None = None,
        random_state: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.prior = prior
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.unshrunk = unshrunk
        self.chains = chains
        self.draws = draws
        self.random_state = random_state
        self.options = options

    def _fit(self, X: Any, y: np.ndarray, family: str, sample_weight: Any, **per_row: Any) -> None:
        names = getattr(self, "feature_names_in_", None)
        # scikit-learn pairs rows by position, whatever their index.
        options = _by_position(weights=sample_weight, **per_row)
        options |= {"keep_draws": False, "progress": False} | (self.options or {})
        self.idata_ = regression(
            X if names is None else pd.DataFrame(dense(X), columns=names),
            y,
            self.prior,
            family=family,
            standardize=self.standardize,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            unshrunk=self.unshrunk,
            intercept=self.fit_intercept,
            chains=self.chains,
            draws=self.draws,
            **options,
        )
        posterior = group(self.idata_, "posterior")
        self.coef_ = pooled(posterior, "beta").mean(axis=0, dtype=float)
        self.intercept_: Any = (
            float(posterior["intercept"].mean()) if "intercept" in posterior else 0.0
        )

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float, accept_sparse=_SPARSE)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ShrinkageRegressor(RegressorMixin, _Shrinkage):
    """Regression of any `family` under a shrinkage prior. `options` go to `regression`.

    After `fit`, `coef_` and `intercept_` are posterior means, and `idata_` is the whole result.
    """

    def __init__(
        self,
        prior: str | Prior = "anhib",
        *,
        family: str = "gaussian",
        standardize: bool = True,
        fit_intercept: bool = True,
        unshrunk: Any = (),
        chains: int = 4,
        draws: int | None = None,
        random_state: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.family = family
        super().__init__(
            prior,
            standardize=standardize,
            fit_intercept=fit_intercept,
            unshrunk=unshrunk,
            chains=chains,
            draws=draws,
            random_state=random_state,
            options=options,
        )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, trials: Any = None
    ) -> Self:
        """A row counts `sample_weight` times."""
        X, y = validate_data(self, X, y, y_numeric=True, accept_sparse=_SPARSE)
        self._fit(X, y, self.family, sample_weight, offset=offset, trials=trials)
        return self

    def predict(
        self, X: Any, return_std: bool = False, *, offset: Any = None, trials: Any = None
    ) -> Any:
        """The posterior mean of y, and on request the sd of a new observation."""
        X, per_row = self._checked(X), _by_position(offset=offset, trials=trials)
        if FAMILIES[self.family].is_linear and not (
            return_std or per_row or self.idata_.attrs["needs_offset"]
        ):
            return X @ self.coef_ + self.intercept_
        table = predict(self.idata_, X, interval="observation" if return_std else "mean", **per_row)
        mean = table["mean"].to_numpy()
        return (mean, table["sd"].to_numpy()) if return_std else mean


class ShrinkageClassifier(ClassifierMixin, _Shrinkage):
    """Logistic regression of two classes under a shrinkage prior. `options` go to `regression`.

    After `fit`, `coef_` and `intercept_` are posterior means, and `idata_` is the whole result.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row counts `sample_weight` times."""
        X, y = validate_data(self, X, y, accept_sparse=_SPARSE)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported, and y is {kind}.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._fit(X, codes, "bernoulli", sample_weight)
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior mean of each class's probability."""
        X = self._checked(X)
        chance = predict(self.idata_, X)["mean"].to_numpy()
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
