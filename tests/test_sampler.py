"""Repeated runs, diagnostics, and what becomes of options and failures."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT

import anhib_stan as ah
from anhib_stan.backend.diagnostics import diagnose, failures, rhat_and_ess, warning_text
from anhib_stan.backend.sampler import Run, Sampler
from anhib_stan.mixture.binning import Group, tabulate
from anhib_stan.mixture.engine import means_data
from anhib_stan.priors import Problem
from anhib_stan.result import convergence, group


def scripted(*runs, **options):
    """What `converge` makes of runs with these (divergences, whether they mix)."""
    rng, script = np.random.default_rng(0), iter(runs)

    def sample(**_):
        divergences, mixes = next(script)
        x = rng.standard_normal((4, 1000))
        stats = {"diverging": np.arange(4000).reshape(4, -1) < divergences}
        return Run({"x": x if mixes else x.cumsum(axis=1)}, stats)

    run = Sampler(4, 1000, 100, 1, options=options).converge(sample, lambda drawn: drawn, 0.6)
    assert next(script, None) is None
    return run, {key: [row[key] for row in run.records["runs"]] for key in run.records["runs"][0]}


def test_divergences_get_smaller_steps_and_slow_mixing_a_longer_run():
    run, rows = scripted((3, True), (0, False), (0, True))
    assert rows["adapt_delta"] == pytest.approx([0.6, 0.9, 0.9])
    assert (rows["thin"], rows["kept"], failures(run.diagnostics)) == ([1, 1, 3], [0, 0, 1], [])
    assert [(row.value, row.kept) for row in run.diagnostics if row.kind == "divergences"] == [
        (3, False),
        (0, False),
        (0, True),
    ]
    assert "R-hat" in rows["faults"][1]


def test_the_best_run_is_returned():
    run, rows = scripted((9, True), (2, True), (1, False), (5, True))
    assert rows["kept"] == [0, 1, 0, 0]
    assert run.stats["diverging"].sum() == 2
    assert "2 of 4000" in warning_text(run.diagnostics)


def test_a_run_is_made_longer_only_once():
    assert "ESS" in warning_text(scripted((0, False), (0, False))[0].diagnostics)


def test_the_users_settings_are_not_overridden():
    assert scripted((3, True), adapt_delta=0.7)[1]["adapt_delta"] == [0.7]
    assert scripted((0, False), thin=2)[1]["thin"] == [2]


def test_a_result_records_its_runs(sparse, tmp_path):
    import arviz

    with pytest.warns(ah.ConvergenceWarning, match="maximum tree depth.*max_treedepth"):
        idata = ah.normal_means(sparse, sigma=1, seed=1, max_treedepth=1)
    idata.to_netcdf(tmp_path / "fit.nc")
    saved = arviz.from_netcdf(tmp_path / "fit.nc")
    runs, worst = saved["runs"], convergence(saved)
    assert worst.rhat == pytest.approx(arviz.rhat(idata["posterior"][worst.rhat_of].to_numpy()))
    assert worst.ess < 400
    assert set(saved["diagnostics"]["kept"].to_numpy()) == {False, True}
    assert list(runs["thin"]) == [1, 3]
    assert runs["kept"].sum() == 1
    assert "tree depth" in str(runs["faults"].to_numpy()[0])


@pytest.mark.parametrize("shape", [(4, 301), (2, 40), (3, 9), (1, 500)])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_rhat_and_ess_are_arvizs(shape, dtype, rng):
    import arviz

    draws = rng.standard_normal((*shape, 6))
    draws[..., 1] = np.cumsum(draws[..., 1], axis=1)
    draws[..., 2] *= rng.random(shape) < 0.2
    draws[0, :, 3] *= 2
    draws[:, 1:, 4] -= 0.8 * draws[:, :-1, 4]
    draws[..., 5] = draws[..., 5].round()
    rhat, ess = rhat_and_ess(draws.astype(dtype))
    series = draws.astype(dtype).astype(float).transpose(2, 0, 1)
    np.testing.assert_allclose(ess, [arviz.ess(x) for x in series], rtol=1e-4)
    if len(draws) > 1:
        np.testing.assert_allclose(rhat, [arviz.rhat(x) for x in series], rtol=1e-4)
    else:
        assert rhat[1] > 1.1 > rhat[0]


def test_one_bad_element_among_many_is_named(rng):
    beta = rng.standard_normal((4, 1000, 30, 10))
    beta[..., 0, :] = 0
    assert not failures(diagnose("NUTS", {"beta": beta}))
    beta[0, :, 17, 3] += 0.6
    assert "R-hat of beta[17, 3]" in warning_text(diagnose("NUTS", {"beta": beta}))


@pytest.mark.parametrize("draws", [np.ones((4, 200)), np.full((4, 200), np.nan), np.eye(4)])
def test_stuck_undefined_and_short_chains_fail(draws):
    assert failures(diagnose("NUTS", {"tau": draws}))


@pytest.mark.parametrize("name", ["format1-means", "format2-regression", "format2-wavelet"])
def test_an_old_results_convergence_comes_from_its_draws(name):
    import arviz

    saved = arviz.from_netcdf(ROOT / "tests" / "saved" / f"{name}.nc")
    worst, draws = convergence(saved), group(saved, "posterior")
    assert worst.ess == pytest.approx(float(arviz.ess(draws).min().to_dataarray().min()), rel=1e-4)
    assert worst.divergences == saved["sample_stats"]["diverging"].sum()


def test_an_energy_that_drifts_is_reported(rng):
    steps, stats = rng.standard_normal((4, 1000)), {"diverging": np.zeros((4, 1000), bool)}
    assert warning_text(diagnose("NUTS", {}, stats | {"energy": steps})) == ""
    steps[2] = steps[2].cumsum()
    assert "E-BFMI" in warning_text(diagnose("NUTS", {}, stats | {"energy": steps}))


@pytest.mark.parametrize("option", ["save_warmup", "fixed_param"])
def test_options_that_cannot_be_honoured_are_refused(option, sparse, no_stan):
    with pytest.raises(ValueError, match=f"{option} is refused"):
        ah.normal_means(sparse, **{option: True})


@pytest.mark.parametrize("shape", [np.ones(3), np.eye(3)], ids=["diag_e", "dense_e"])
def test_a_metric_of_either_shape_is_honoured(shape, sparse, tmp_path, request):
    ah.normal_means(sparse, sigma=1, seed=1, inv_metric=shape, output_dir=tmp_path)
    assert f"metric = {request.node.callspec.id}" in next(tmp_path.glob("*.csv")).read_text()


def test_the_failed_chains_log_is_shown(sparse):
    inits = [{"tau_learned": [value]} for value in (1.0, -7.5, 1.0, 1.0)]
    with pytest.raises(RuntimeError) as caught:
        ah.normal_means(sparse, "horseshoe", 1, inits=inits)
    assert "-7.5" in caught.value.__notes__[0]
    assert "Elapsed Time" not in caught.value.__notes__[0]


def test_a_full_disk_is_named(sparse, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    monkeypatch.setattr("cmdstanpy.write_stan_json", lambda path, _: open(path, "w").close())
    with pytest.raises(OSError, match="No space is left.*TMPDIR"):
        ah.normal_means(sparse, "horseshoe", 1)


def test_fits_in_threads_leave_cmdstanpys_logger_as_it_was(sparse, caplog):
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda n: ah.normal_means(sparse[:n], "horseshoe", 1, seed=1), range(20, 24)
            )
        )
    logging.getLogger("cmdstanpy").warning("still heard")
    assert [r.message for r in caplog.records if r.name == "cmdstanpy"] == ["still heard"]


def test_no_progress_bar_reaches_a_pipe(capfd):
    data = ah.Horseshoe().stan_data(Problem(2, 2)) | means_data([tabulate(Group(np.ones(2)))])
    Sampler(1, 10, 10).sample(ah.Horseshoe.stan_file, "means", data, slow=True)
    assert capfd.readouterr() == ("", "")


def test_an_array_in_place_of_a_prior_gets_one_line(sparse):
    with pytest.raises(TypeError, match="^prior must be .* not this ndarray.$"):
        ah.normal_means(sparse, sparse)
