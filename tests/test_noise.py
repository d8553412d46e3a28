"""The default noise level and the estimated centre, which need no sampling."""

import numpy as np
import pytest
from conftest import exhaustive, public
from scipy import stats

from anhib_stan.means.location_scale import find_location_scale
from anhib_stan.mixture.noise import estimate_noise


@pytest.mark.parametrize("n", [4, 8, 16])
def test_a_few_noise_values(n, rng):
    sigma, log_sd = np.transpose([estimate_noise(rng.standard_normal(n)) for _ in range(200)])
    assert np.median(sigma) == pytest.approx(1, abs=0.1)
    assert np.mean(np.abs(np.log(sigma)) < 2 * log_sd) > 0.9


@pytest.mark.parametrize("n", [100, 1000, 100_000])
def test_the_noise_levels_uncertainty_is_calibrated(n, rng):
    found = [estimate_noise(5 * (rng.random(n) < 0.1) + rng.standard_normal(n)) for _ in range(30)]
    assert np.mean([abs(np.log(sigma)) < 2.6 * log_sd for sigma, log_sd in found]) >= 0.9


@pytest.mark.parametrize("share", [exhaustive(0.01), 0.03, exhaustive(0.07), 0.2])
def test_the_noise_level_of_very_many_values(share, rng):
    x = 6 * (rng.random(3_000_000) < share) + rng.standard_normal(3_000_000)
    assert estimate_noise(x).sigma == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("shift", [0.5, -1])
def test_a_null_off_centre_keeps_its_width_and_is_reported(shift, rng, caplog):
    for _ in range(10):
        x = shift + np.repeat([6, 0], [25, 475]) + rng.standard_normal(500)
        assert find_location_scale(x, None, 0).unit == pytest.approx(1, abs=0.1)
        find_location_scale(x, 1, 0)
    assert caplog.text.count("center='estimate'") == 20


def test_a_null_at_the_centre_is_not_reported(rng, caplog):
    for _ in range(10):
        for sigma in (None, 1):
            find_location_scale(np.repeat([6, 0], [25, 475]) + rng.standard_normal(500), sigma, 0)
    assert "center='estimate'" not in caplog.text


@pytest.mark.parametrize("n", [12, exhaustive(60), exhaustive(600)])
def test_the_noise_level_is_smooth_in_the_centre_and_in_a_value(n, rng):
    x = 4 * (np.arange(n) < n / 5) + rng.standard_normal(n)
    steps = np.arange(-0.6, 0.6, 0.02)
    by_center = [find_location_scale(x, None, step) for step in steps]
    by_value = [find_location_scale(np.append(x, 2 + 2 * step), None, 0) for step in steps]
    for series in (by_center, by_value):
        jumps = np.abs(np.diff(np.log([found.unit for found in series])))
        # The centre itself moves by 0.02 sigma a step.
        assert jumps.max() < max(0.02, series[0].log_unit_sd / 4)


def test_the_biased_null_of_a_spike_in_study():
    study = public("choe_de.csv.gz")
    z = stats.norm.isf(stats.t.sf(study["estimate"] / study["se"], study["df"]))
    found = [
        find_location_scale(z, None, center).unit for center in (0, 0.94, 1, 1.05, 1.1, "estimate")
    ]
    np.testing.assert_allclose(found, 1.26, rtol=0.05)


@pytest.mark.parametrize("noise", ["unknown", "known", "unequal"])
@pytest.mark.parametrize("share", [0, 0.3, 0.4])
def test_one_sided_signals_do_not_move_the_centre(share, noise, rng):
    for _ in range(5):
        se = np.exp(rng.uniform(-1, 1, 1000)) if noise == "unequal" else 1.0
        x = 7 + 4 * (np.arange(1000) < 1000 * share) + se * rng.standard_normal(1000)
        found = find_location_scale(x, None if noise == "unknown" else se, "estimate")
        assert abs(found.origin - 7) < min(0.2, 4 * found.origin_sd)


def test_the_centre_of_dense_effects_is_calibrated(rng):
    errors = []
    for _ in range(40):
        se = np.exp(rng.uniform(-2, 0, 300))
        found = find_location_scale(np.hypot(2, se) * rng.standard_normal(300), se, "estimate")
        errors.append(found.origin / found.origin_sd)
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.3)
