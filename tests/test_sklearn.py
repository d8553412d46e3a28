"""The scikit-learn estimators."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from anhib_stan.sklearn import ShrinkageClassifier, ShrinkageRegressor

GIBBS = {"sampler": "gibbs"}
SHORT = {"prior": "horseshoe", "chains": 1, "draws": 30, "options": GIBBS | {"warmup": 12}}


# These checks are about the interface, and their chains are too short to converge.
@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
@parametrize_with_checks([ShrinkageRegressor(**SHORT), ShrinkageClassifier(**SHORT)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_and_cross_validation(plain):
    X, y = plain
    regressor = make_pipeline(
        StandardScaler(), ShrinkageRegressor("horseshoe", random_state=1, options=GIBBS)
    )
    assert cross_val_score(regressor, X, y, cv=2).min() > 0.8
    classifier = ShrinkageClassifier("horseshoe", random_state=1, options=GIBBS)
    assert cross_val_score(classifier, X, np.where(y > 0, "yes", "no"), cv=2).mean() > 0.8


def test_named_covariates_and_predictive_sd(plain):
    model = ShrinkageRegressor("horseshoe", unshrunk=["h"], random_state=1, options=GIBBS).fit(
        *plain
    )
    assert model.idata_["predictors"]["shrinkage"].sel(predictor="h") == 0
    np.testing.assert_allclose(model.predict(plain[0], return_std=True)[1], 1, atol=0.3)


def test_counts_with_weights_an_offset_and_sparse_columns(rng):
    X, exposure = rng.standard_normal((300, 30)), rng.uniform(1, 4, 300)
    mean = exposure * np.exp(0.7 * X[:, 0])
    y, weight = rng.poisson(mean * rng.gamma(5, 0.2, 300)), np.arange(300) >= 10
    y[:10] = 500
    model = ShrinkageRegressor(
        "horseshoe", family="negative_binomial", random_state=1, options=GIBBS
    )
    model.fit(scipy.sparse.csr_array(X), y, weight, offset=np.log(exposure))
    assert model.coef_[0] == pytest.approx(0.7, abs=0.15)
    assert np.abs(np.log(model.predict(X, offset=np.log(exposure)) / mean)).mean() < 0.12
