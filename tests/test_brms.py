"""The priors inside brms."""

import subprocess

import numpy as np
import pytest
from conftest import DATA, public
from rscript import in_r, need_r

import anhib_stan as ah
from anhib_stan.backend.toolchain import find_cmdstan

FIT = """
    fit <- function(formula, data, family, own, ...) brms::brm(
      formula, data, family, prior = own$prior, stanvars = own$stanvars, backend = "cmdstanr",
      seed = 1, refresh = 0, silent = 2, ...
    )"""
REAL_MODELS = {
    "hcc_ordinal": """
        data$group <- ordered(data$group, c("Normal", "Cirrhosis non-HCC", "Tumor"))
        data[-1] <- scale(data[-1])
        formula <- reformulate(names(data)[-1], "group")
        family <- brms::cumulative()""",
    "nki70": """
        data <- data[-(3:6)]
        data[-(1:2)] <- scale(data[-(1:2)])
        formula <- reformulate(names(data)[-(1:2)], str2lang("time | cens(1 - event)"))
        family <- brms::weibull()""",
}


@pytest.fixture(scope="module")
def translated():
    """brms's programs for several models, and the messages of calls that are refused."""
    need_r("brms")
    code = """
        program <- function(formula, family, ...) {
          own <- shrinkage_brms(formula, mtcars, family, ...)
          c(brms::stancode(formula, mtcars, family, prior = own$prior, stanvars = own$stanvars))
        }
        refusal <- function(...) {
          tryCatch(shrinkage_brms(..., data = mtcars), error = conditionMessage)
        }
        zero_inflated <- brms::bf(carb ~ wt + hp + (hp | cyl), zi ~ qsec)
        list(
          priors = lapply(priors, function(prior) {
            stanvars <- anhib_stanvars(prior, c(prior_constants(prior, 2), p = 2))
            c(brms::stancode(mpg ~ wt, mtcars, stanvars = stanvars))
          }),
          gaussian = program(mpg ~ 0 + Intercept + wt + hp, gaussian(), unshrunk = "wt"),
          log_link = program(brms::bf(mpg ~ wt, family = gaussian("log")), gaussian()),
          zero_inflated = program(zero_inflated, brms::zero_inflated_poisson(), dpar = c("", "zi")),
          refusals = c(
            refusal(mpg ~ 1), refusal(mpg ~ wt, unshrunk = "hp"), refusal(mpg ~ wt, dpar = "zi"),
            refusal(mpg ~ wt + I(0 * hp)), refusal(mpg ~ wt, slab_scale = -1),
            refusal(brms::bf(mpg ~ wt, sigma ~ hp)), refusal(mpg ~ wt, family = Gamma("inverse"))
          )
        )"""
    return in_r(code, priors=list(ah.PRIORS))


def test_every_prior_gives_a_program_that_stan_accepts_without_a_warning(translated, tmp_path):
    for text in [*translated["priors"], translated["gaussian"], translated["zero_inflated"]]:
        (tmp_path / "model.stan").write_text(text)
        command = [find_cmdstan().stanc, "--info", tmp_path / "model.stan"]
        finished = subprocess.run(command, capture_output=True, text=True)
        assert (finished.returncode, finished.stderr) == (0, "")


def test_the_prior_reaches_the_coefficients_that_were_asked_for(translated):
    assert "b[3] = sigma * anhib_per_unit[1] * anhib_mapped[1];" in translated["gaussian"]
    assert "b[1] = anhib_per_unit[1] * anhib_mapped[1];" in translated["log_link"]
    assert "b[2] = par_b_2;" in translated["gaussian"]
    assert "b_zi[1] = anhib_per_unit[3] * anhib_mapped[3];" in translated["zero_inflated"]


def test_refusals(translated):
    causes = ["coefficients", "coefficient 'hp'", "dpar 'zi'", "constant: I0", "slab_scale must"]
    causes += ["noise as scale"] * 2
    for message, cause in zip(translated["refusals"], causes, strict=True):
        assert cause in message


@pytest.mark.exhaustive
def test_a_logistic_model_has_pythons_posterior(rng):
    need_r("brms")
    X = rng.standard_normal((120, 6)) * [1, 10, 0.1, 1, 1, 1]
    y = 1 * (rng.logistic(size=120) < 1.5 * X[:, 0] - 0.05 * X[:, 1])
    code = f"""{FIT}
        data <- data.frame(X, y)
        own <- shrinkage_brms(y ~ ., data, brms::bernoulli(), slab_scale = 3)
        own$prior <- own$prior + brms::set_prior("normal(0, 100)", class = "Intercept")
        unname(brms::fixef(fit(y ~ ., data, brms::bernoulli(), own))[-1, 1:2])"""
    mean, sd = np.transpose(in_r(code, X=X, y=y))
    table = ah.estimates(ah.regression(X, y, family="bernoulli", slab_scale=3, seed=1))
    assert np.abs((mean - table["mean"]) / table["sd"]).max() < 0.15
    np.testing.assert_allclose(sd, table["sd"], rtol=0.15)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_models_converge_with_no_more_divergences_than_the_horseshoe(name):
    need_r("brms")
    public(f"{name}.csv")
    # With brms's default of 1,000 draws a chain, the largest of so many R-hats is 1.01 by chance.
    code = f"""{FIT}
        data <- read.csv(path)
        {REAL_MODELS[name]}
        priors <- list(
          anhib = shrinkage_brms(formula, data, family),
          horseshoe = list(prior = brms::set_prior("horseshoe(1)"))
        )
        lapply(priors, function(own) {{
          found <- fit(formula, data, family, own, warmup = 1000, iter = 4000)
          list(
            rhat = max(brms::rhat(found), na.rm = TRUE),
            divergences = sum(brms::nuts_params(found, pars = "divergent__")$Value)
          )
        }})"""
    found = in_r(code, path=str(DATA / f"{name}.csv"))
    assert found["anhib"]["rhat"] <= 1.01
    assert found["anhib"]["divergences"] <= found["horseshoe"]["divergences"]
