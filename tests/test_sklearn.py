"""The scikit-learn estimators."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from anhib_stan.sklearn import ShrinkageClassifier, ShrinkageRegressor

SHORT = {"prior": "horseshoe", "chains": 1, "draws": 60, "options": {"warmup": 60}}


# These checks are about the interface, and their chains are too short to converge.
@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
@parametrize_with_checks([ShrinkageRegressor(**SHORT), ShrinkageClassifier(**SHORT)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_and_cross_validation(plain):
    X, y = plain
    regressor = make_pipeline(StandardScaler(), ShrinkageRegressor("horseshoe", random_state=1))
    assert cross_val_score(regressor, X, y, cv=3).min() > 0.8
    classifier = ShrinkageClassifier("horseshoe", random_state=1)
    assert cross_val_score(classifier, X, np.where(y > 0, "yes", "no"), cv=2).mean() > 0.8


def test_named_covariates_and_predictive_sd(plain):
    model = ShrinkageRegressor("horseshoe", unshrunk=["h"], random_state=1).fit(*plain)
    assert model.idata_["predictors"]["shrinkage"].sel(predictor="h") == 0
    np.testing.assert_allclose(model.predict(plain[0], return_std=True)[1], 1, atol=0.3)
