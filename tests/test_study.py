"""The simulation-study runner."""

import functools
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from conftest import exhaustive

import anhib_stan as ah
from anhib_stan.backend.toolchain import find_cmdstan
from paper.designs import sparse

DESIGNS = {
    "few": sparse(40, lambda _: [6, 6]),
    "many": sparse(40, lambda rng: rng.normal(0, 5, 10)),
}
OPTIONS = {"sigma": 1, "chains": 1, "draws": 200}


def scores(table):
    return table.drop(columns="seconds").reset_index(drop=True)


def test_rows_do_not_depend_on_scheduling_or_on_the_other_rows():
    whole = ah.study(DESIGNS, ["horseshoe", "laplace"], 3, n_jobs=2, **OPTIONS)
    part = ah.study({"many": DESIGNS["many"]}, "laplace", 2, n_jobs=1, **OPTIONS)
    assert len(whole) == 12
    assert whole["squared_error"].is_unique
    same = whole.query("design == 'many' and prior == 'laplace' and replicate < 2")
    pd.testing.assert_frame_equal(scores(part), scores(same))


def test_an_interrupted_study_resumes(tmp_path):
    calls = []

    def rival(x):
        calls.append(x)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return x

    checkpoint = tmp_path / "new" / "rows.jsonl"
    with pytest.raises(KeyboardInterrupt):
        ah.study(DESIGNS, [rival], 3, checkpoint=checkpoint, n_jobs=1)
    checkpoint.write_text(checkpoint.read_text()[:-20])
    resumed = ah.study(DESIGNS, [rival], 3, checkpoint=checkpoint, n_jobs=1)
    assert len(calls) == 4 + 4
    pd.testing.assert_frame_equal(scores(resumed), scores(ah.study(DESIGNS, [rival], 3, n_jobs=1)))
    # Other data under the same name are not mistaken for finished work.
    calls.extend([None] * 10)
    before = len(calls)
    ah.study({"few": DESIGNS["many"]}, [rival], 3, checkpoint=checkpoint, n_jobs=1)
    assert len(calls) == before + 3


@pytest.mark.parametrize("change", ["closure", "default", "global", "helper", "partial"])
def test_rows_are_recomputed_when_what_a_rival_reads_has_changed(change, tmp_path):
    def errors(factor):
        scope = {"FACTOR": factor}
        exec(f"def helper(): return {factor}", scope)
        rival = {
            "closure": lambda x: factor * x,
            "default": lambda x, by=factor: by * x,
            "global": eval("lambda x: FACTOR * x", scope),
            "helper": eval("lambda x: helper() * x", scope),
            "partial": functools.partial(np.multiply, factor),
        }[change]
        table = ah.study(DESIGNS, {"rival": rival}, 1, checkpoint=tmp_path / "rows", n_jobs=1)
        return list(table["squared_error"])

    assert errors(0.5) != errors(0.0) != errors(0.5)
    assert (tmp_path / "rows").read_text().count("\n") == 4


def test_the_multiprocessing_back_end_and_a_shared_output_dir(tmp_path):
    arguments = {"score": lambda table, _: {"first": table["mean"][0]}, **OPTIONS}
    expected = ah.study(DESIGNS, "horseshoe", 3, n_jobs=1, **arguments)
    with joblib.parallel_config("multiprocessing"):
        found = ah.study(DESIGNS, "horseshoe", 3, n_jobs=2, output_dir=tmp_path, **arguments)
    pd.testing.assert_frame_equal(scores(found), scores(expected))
    assert len(list(tmp_path.glob("*.csv"))) == 6


def test_a_study_in_threads_is_quiet_and_leaves_later_fits_their_warnings(sparse, caplog):
    with joblib.parallel_config("threading"):
        table = ah.study(DESIGNS, "horseshoe", 2, n_jobs=3, chains=1, draws=20)
    assert not table["converged"].any() and "sigma" not in caplog.text
    with pytest.warns(ah.ConvergenceWarning):
        ah.normal_means(sparse, "horseshoe", chains=1, draws=20)
    assert "sigma" in caplog.text


def test_no_bar_reaches_a_pipe():
    code = """import time, anhib_stan as ah
def design(rng):
    time.sleep(0.6)
    return [0.0], [0.0]
ah.study(design, [lambda x: x], 3, n_jobs=1)"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "Study" not in finished.stderr


def test_another_file_is_not_used_as_a_checkpoint(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(ValueError, match="checkpoint"):
        ah.study(DESIGNS, "laplace", checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "precious"


def test_regression_designs_and_own_scores():
    def design(rng):
        X = rng.standard_normal((40, 3))
        return (X, 2 * X[:, 0] + rng.standard_normal(40)), [2, 0, 0]

    def score(table, truth):
        return {"bias": table["mean"][0] - truth[0]}

    table = ah.study(design, "anhib", 1, n_jobs=1, score=score, sampler="nuts")
    assert table["bias"].abs().max() < 0.6
    assert table["converged"].all()


def test_refusals_are_recorded_and_misspellings_raised():
    with pytest.warns(UserWarning, match="2 of 2 fits were refused"):
        table = ah.study(lambda _: (np.zeros(9), np.zeros(9)), "laplace", 2, n_jobs=1)
    assert table["refusal"].str.contains("sigma").all()
    with pytest.raises(ValueError, match="Did you mean 'sigma'"):
        ah.study(DESIGNS, "laplace", sigam=1)


@pytest.mark.parametrize("cache", ["filled", exhaustive("empty")])
def test_dask_workers(cache, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    expected = ah.study(DESIGNS, "horseshoe", 3, n_jobs=1, **OPTIONS)
    if cache == "empty":
        monkeypatch.setenv("CMDSTAN", str(find_cmdstan().path))
        monkeypatch.setenv("ANHIB_STAN_CACHE", str(tmp_path))
    settings = {
        "n_workers": 2,
        "processes": cache == "empty",
        "protocol": "tcp://",
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**settings) as cluster, Client(cluster), joblib.parallel_config("dask"):
        found = ah.study(DESIGNS, "horseshoe", 3, **OPTIONS)
    pd.testing.assert_frame_equal(scores(found), scores(expected))
    built = [path for path in tmp_path.glob("models/*") if path.suffix != ".lock"]
    assert len(built) == (cache == "empty")
