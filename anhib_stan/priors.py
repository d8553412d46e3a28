"""The priors. Each class holds the constants of one file in stan/; the density is only there."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .backend.build import STAN_FOLDER
from .backend.sampler import Sampler
from .inputs import brief, check_name, check_number


class Problem(NamedTuple):
    """The size of what is fitted, on which some defaults depend."""

    coefficients: int
    observations: int
    # The precision, in units of 1 / sigma^2, with which the data measure one coefficient.
    information: float = 1.0


class Signals(NamedTuple):
    """What stands out in the data, in units of the noise. Each field has a value for each group."""

    # The share of values that are clear of the noise, kept above 0, and their typical size.
    share: np.ndarray
    size: np.ndarray
    # The mean and the largest size of all values, plus 1.
    mean_size: np.ndarray
    largest: np.ndarray

    @property
    def has_outliers(self) -> bool:
        """Whether a scale that starts near 1 would stall on its way to the largest value."""
        return bool(self.largest.max() > 100)


# Initial values for some of a Stan file's parameters, each with a value for each group.
Start = dict[str, np.ndarray]


@dataclass(frozen=True)
class Prior:
    """The base of all priors.

    Fields are positive numbers unless their metadata gives other `bounds`, and go to Stan under
    their own names. A field that is also in `parameters` goes as `<name>_given`, and is learned
    when it is None.
    """

    stan_file: ClassVar[Path]
    parameters: ClassVar[tuple[str, ...]] = ("tau",)
    # A peak that is nearly an atom needs shorter steps in regression.
    regression_adapt_delta: ClassVar[float] = 0.0
    # Any other prior is a whole program for normal means, and serves no other setup.
    scale_mixture: ClassVar[bool] = True
    # The law of lambda, and the prior of each hyperparameter. Braces name fields of `stan_data`.
    law: ClassVar[str] = ""
    hyperpriors: ClassVar[Mapping[str, str]] = {"tau": "τ ~ half-Cauchy(0, 1)"}
    # The paper to cite.
    source: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for spec in dataclasses.fields(self):
            value = getattr(self, spec.name)
            if value is not None or not (spec.default is None or spec.name in self.parameters):
                bounds = spec.metadata.get("bounds", (0, math.inf))
                object.__setattr__(self, spec.name, check_number(spec.name, value, *bounds))

    @property
    def learned(self) -> tuple[str, ...]:
        """The parameters that the posterior holds."""
        return tuple(name for name in self.parameters if getattr(self, name, None) is None)

    @property
    def has_atom(self) -> bool:
        """Whether a coefficient can be exactly 0. A class that does not say has Stan asked."""
        return _stan_finds_atom(self)

    def definition(self, problem: Problem) -> str:
        """The law of lambda and its hyperpriors, with every constant, for a methods section."""
        if not self.law:
            return f"λ follows {self!r}, as {self.stan_file.name} defines it"
        stated = [self.law]
        for name, hyperprior in self.hyperpriors.items():
            if name in self.learned:
                stated.append(hyperprior)
            elif name in self.parameters:
                stated.append(f"{name.replace('tau', 'τ')} = {getattr(self, name):g}")
        constants = {name: f"{value:g}" for name, value in self.stan_data(problem).items()}
        return "; ".join(stated).format_map(constants)

    def stan_data(self, problem: Problem) -> dict[str, Any]:
        """The prior's part of the data block."""
        return {
            f"{name}_given" if name in self.parameters else name: value or 0.0
            for name, value in dataclasses.asdict(self).items()
        }

    def starts(self, signals: Signals) -> list[Start]:
        """Where chains should start: once near each mode that the posterior may have.

        With none, Stan starts at random. With several, the modes that they lead to are weighed.
        """
        return []


@functools.cache
def _stan_finds_atom(prior: Prior) -> bool:
    """From one draw of the means program, which the Gibbs sampler needs in any case."""
    one_value = {"n": 1, "x": [0], "noise_scale": 1, "origin": 0, "groups": 1}
    unused = ("learn_sigma", "learn_center", "unequal", "tabulated", "draw_theta")
    # No constant that suits a real problem is too large for this one.
    data = prior.stan_data(Problem(10**9, 10**9)) | one_value | dict.fromkeys(unused, 0)
    run = Sampler(1, 1, 0, seed=1).sample(prior.stan_file, "means", data)
    return bool(run.variables["mixture_zero"].any())


@dataclass(frozen=True)
class _Continuous(Prior):
    """A prior under which no coefficient is exactly 0."""

    has_atom = False


@dataclass(frozen=True)
class _LightTailed(_Continuous):
    """A prior whose scale must grow to reach an outlier, and which would stall on the way."""

    def starts(self, signals: Signals) -> list[Start]:
        stalls = signals.has_outliers and "tau" in self.learned
        return [{"tau_learned": signals.mean_size}] if stalls else []


def _shape(default: float | None) -> Any:
    """A shape constant. Outside these bounds the quadrature would need too many nodes."""
    return field(default=default, metadata={"bounds": (1e-6, 1000)})


@dataclass(frozen=True)
class ANHIB(_Continuous):
    """The adaptive normal-hypergeometric-inverted-beta prior, which learns its peak and tails."""

    stan_file = STAN_FOLDER / "anhib.stan"
    law = (
        "κ = 1/(1 + λ²) has a density proportional to κ^(a-1) (1-κ)^(b-1) / (κ + (1-κ)/τ²); a + b "
        "~ Gamma({a0}, rate {b0}); a/(a + b) ~ Beta({alpha0}, {beta0})"
    )
    source = (
        "Yu, H., Xu, X. and Cao, D. (2021). The adaptive normal-hypergeometric-inverted-beta "
        "priors for sparse signals. Journal of Statistical Computation and Simulation 91, 396-419."
    )
    parameters = ("tau", "a", "b", "M", "N")
    regression_adapt_delta = 0.8
    a0: float = 20.0
    b0: float = 20.0
    alpha0: float = 1.0
    beta0: float = 1.0
    tau: float | None = None

    def starts(self, signals: Signals) -> list[Start]:
        """Signals fit a tiny tau with very heavy tails, and also a tau of their typical or their
        largest size with a tiny b. Far signals, or many, leave high barriers between these.
        """
        if self.tau is not None:
            return []
        odds, one = np.log(signals.share), np.ones_like(signals.share)
        # The values are typical of each mode on simulated data. The second is for weak signals.
        return [
            {"a": a * one, "signal_log_odds": log_odds * one, "tau_learned": tau * one}
            for a, log_odds, tau in [
                (0.4, odds, 0.1),
                (1.0, 0.0, 2.0),
                (0.9, odds - np.log(signals.size) / 2, signals.size),
                (1.1, odds, signals.largest / 2),
            ]
        ]


@dataclass(frozen=True)
class HIB(_Continuous):
    """The hypergeometric inverted-beta prior, in which `a` sets the tails and `b` the peak."""

    stan_file = STAN_FOLDER / "hib.stan"
    law = (
        "κ = 1/(1 + λ²) has a density proportional to κ^(a-1) (1-κ)^(b-1) exp(-sκ) / (κ + "
        "(1-κ)/τ²), with a = {a}, b = {b} and s = {s}"
    )
    source = (
        "Polson, N. G. and Scott, J. G. (2012). On the half-Cauchy prior for a global scale "
        "parameter. Bayesian Analysis 7, 887-902."
    )
    a: float = _shape(0.5)
    b: float = _shape(0.5)
    tau: float | None = None
    s: float = field(default=0.0, metadata={"bounds": (-1000, 1000)})


@dataclass(frozen=True)
class Horseshoe(_Continuous):
    """lambda / tau ~ C+(0, 1)."""

    stan_file = STAN_FOLDER / "horseshoe.stan"
    law = "λ/τ ~ half-Cauchy(0, 1)"
    source = (
        "Carvalho, C. M., Polson, N. G. and Scott, J. G. (2010). The horseshoe estimator for "
        "sparse signals. Biometrika 97, 465-480."
    )
    tau: float | None = None


@dataclass(frozen=True)
class StrawdermanBerger(_Continuous):
    """kappa ~ Beta(1/2, 1) at tau = 1."""

    stan_file = STAN_FOLDER / "strawderman_berger.stan"
    law = "1/(1 + λ²/τ²) ~ Beta(0.5, 1)"
    source = (
        "Strawderman, W. E. (1971). Proper Bayes minimax estimators of the multivariate normal "
        "mean. Annals of Mathematical Statistics 42, 385-388."
    )
    tau: float | None = 1.0


@dataclass(frozen=True)
class NEG(_Continuous):
    """Normal-exponential-gamma: p(lambda^2) goes as (1 + lambda^2 / tau^2)^-(gamma + 1)."""

    stan_file = STAN_FOLDER / "neg.stan"
    law = "λ² has a density proportional to (1 + λ²/τ²)^-({gamma} + 1)"
    source = (
        "Griffin, J. E. and Brown, P. J. (2005). Alternative prior distributions for variable "
        "selection with very many more variables than observations. Technical report, University "
        "of Warwick."
    )
    gamma: float = _shape(0.75)
    tau: float | None = 1.0


@dataclass(frozen=True)
class Laplace(_LightTailed):
    """lambda^2 / tau^2 ~ Exponential(rate 1/2)."""

    stan_file = STAN_FOLDER / "laplace.stan"
    law = "λ²/τ² ~ Exponential(rate 0.5)"
    source = (
        "Park, T. and Casella, G. (2008). The Bayesian lasso. Journal of the American Statistical "
        "Association 103, 681-686."
    )
    tau: float | None = None


@dataclass(frozen=True)
class StudentT(_Continuous):
    """lambda^2 / tau^2 ~ InvGamma(nu / 2, nu / 2)."""

    stan_file = STAN_FOLDER / "student_t.stan"
    law = "λ²/τ² ~ Scaled-Inv-χ²({nu}, 1)"
    source = (
        "Andrews, D. F. and Mallows, C. L. (1974). Scale mixtures of normal distributions. Journal "
        "of the Royal Statistical Society B 36, 99-102."
    )
    nu: float = _shape(3.0)
    tau: float | None = None


@dataclass(frozen=True)
class Cauchy(StudentT):
    """Student's t with one degree of freedom."""

    nu: float = field(default=1.0, init=False, repr=False)


@dataclass(frozen=True)
class NormalJeffreys(_Continuous):
    """kappa ~ Beta(epsilon, epsilon), a proper form of p(lambda^2) = 1 / lambda^2."""

    stan_file = STAN_FOLDER / "normal_jeffreys.stan"
    law = "1/(1 + λ²) ~ Beta({epsilon}, {epsilon})"
    source = (
        "Figueiredo, M. A. T. (2003). Adaptive sparseness for supervised learning. IEEE "
        "Transactions on Pattern Analysis and Machine Intelligence 25, 1150-1159."
    )
    parameters = ()
    epsilon: float = _shape(0.05)


@dataclass(frozen=True)
class NormalGamma(_LightTailed):
    """lambda^2 / tau^2 ~ Gamma(shape, shape). A learned shape is Exponential(1)."""

    stan_file = STAN_FOLDER / "normal_gamma.stan"
    law = "λ²/τ² ~ Gamma(shape, rate shape)"
    hyperpriors: ClassVar = {**Prior.hyperpriors, "shape": "shape ~ Exponential(1)"}
    source = (
        "Griffin, J. E. and Brown, P. J. (2010). Inference with normal-gamma prior distributions "
        "in regression problems. Bayesian Analysis 5, 171-188."
    )
    parameters = ("tau", "shape")
    shape: float | None = _shape(None)
    tau: float | None = None


@dataclass(frozen=True)
class ThreeParameterBeta(_Continuous):
    """lambda^2 / tau^2 ~ BetaPrime(b, a)."""

    stan_file = STAN_FOLDER / "three_parameter_beta.stan"
    law = "1/(1 + λ²/τ²) ~ Beta({a}, {b})"
    source = (
        "Armagan, A., Dunson, D. B. and Clyde, M. (2011). Generalized beta mixtures of Gaussians. "
        "Advances in Neural Information Processing Systems 24, 523-531."
    )
    a: float = _shape(0.5)
    b: float = _shape(0.5)
    tau: float | None = None


@dataclass(frozen=True)
class GDP(_Continuous):
    """Generalised double Pareto: theta / (sigma tau) ~ Laplace(rate r), r ~ Gamma(alpha, eta)."""

    stan_file = STAN_FOLDER / "gdp.stan"
    law = "λ²/τ² ~ Exponential(rate r²/2), and each λ has its own r ~ Gamma({alpha}, rate {eta})"
    source = (
        "Armagan, A., Dunson, D. B. and Lee, J. (2013). Generalized double Pareto shrinkage. "
        "Statistica Sinica 23, 119-143."
    )
    alpha: float = _shape(1.0)
    eta: float = 1.0
    tau: float | None = None


@dataclass(frozen=True)
class DirichletLaplace(_Continuous):
    """theta / sigma ~ Laplace(scale psi), psi ~ Gamma(a, rate 1/2)."""

    stan_file = STAN_FOLDER / "dirichlet_laplace.stan"
    law = "λ² ~ Exponential(mean 2ψ²), and each λ has its own ψ ~ Gamma({a}, rate 0.5)"
    source = (
        "Bhattacharya, A., Pati, D., Pillai, N. S. and Dunson, D. B. (2015). Dirichlet-Laplace "
        "priors for optimal shrinkage. Journal of the American Statistical Association 110, "
        "1479-1490."
    )
    parameters = ()
    a: float = _shape(0.5)


@dataclass(frozen=True)
class HorseshoePlus(_Continuous):
    """lambda / tau is a product of two C+(0, 1)."""

    stan_file = STAN_FOLDER / "horseshoe_plus.stan"
    law = "λ/τ is the product of two independent half-Cauchy(0, 1) variables"
    source = (
        "Bhadra, A., Datta, J., Polson, N. G. and Willard, B. (2017). The horseshoe+ estimator of "
        "ultra-sparse signals. Bayesian Analysis 12, 1105-1131."
    )
    tau: float | None = None


@dataclass(frozen=True)
class SpikeAndSlab(Prior):
    """theta is sigma tau times a Student's t(nu) with probability `inclusion`, and otherwise 0."""

    stan_file = STAN_FOLDER / "spike_and_slab.stan"
    law = "λ = 0 with probability 1 - inclusion, and otherwise λ²/τ² ~ Scaled-Inv-χ²({nu}, 1)"
    hyperpriors: ClassVar = {"tau": "τ ~ half-Cauchy(0, 3)", "inclusion": "inclusion ~ Beta(1, 4)"}
    source = (
        "Mitchell, T. J. and Beauchamp, J. J. (1988). Bayesian variable selection in linear "
        "regression. Journal of the American Statistical Association 83, 1023-1032."
    )
    parameters = ("tau", "inclusion")
    regression_adapt_delta = 0.9
    has_atom = True
    nu: float = _shape(10.0)
    inclusion: float | None = field(default=None, metadata={"bounds": (0, 1)})
    tau: float | None = None

    def starts(self, signals: Signals) -> list[Start]:
        """Among signals of several sizes, the slab may fit them all or only the largest."""
        if self.tau is not None:
            return []
        start = {"inclusion_learned": signals.share / 2} if self.inclusion is None else {}
        sizes = (signals.mean_size, signals.size, signals.largest / 2)
        return [start | {"tau_learned": size} for size in sizes]


@dataclass(frozen=True)
class RegularizedHorseshoe(_Continuous):
    """A horseshoe capped by a slab. By default a tenth of the coefficients are expected."""

    stan_file = STAN_FOLDER / "regularized_horseshoe.stan"
    law = (
        "1/λ² = 1/(τη)² + 1/slab², and each λ has its own η ~ half-Cauchy(0, 1); "
        "slab² ~ Scaled-Inv-χ²({slab_df}, {slab_scale}²)"
    )
    hyperpriors: ClassVar = {"tau": "τ ~ half-Cauchy(0, {tau_scale})"}
    source = (
        "Piironen, J. and Vehtari, A. (2017). Sparsity information and regularization in the "
        "horseshoe and other shrinkage priors. Electronic Journal of Statistics 11, 5018-5051."
    )
    parameters = ("tau", "slab")
    expected_nonzero: float | None = None
    slab_scale: float = 2.0
    slab_df: float = 4.0
    tau: float | None = None

    def stan_data(self, problem: Problem) -> dict[str, Any]:
        size = problem.coefficients
        expected = self.expected_nonzero or size / 10
        if expected >= size:
            raise ValueError(
                f"expected_nonzero must be below the {size} coefficients, not {expected:g}."
            )
        tau_scale = expected / (size - expected) / math.sqrt(problem.information)
        return super().stan_data(problem) | {"tau_scale": tau_scale}

    def starts(self, signals: Signals) -> list[Start]:
        start = {"slab_variance": (signals.largest / self.slab_scale) ** 2}
        return [start] if signals.has_outliers else []


@dataclass(frozen=True)
class R2D2(_LightTailed):
    """R2-D2 with a = p a_pi. By default a_pi = 1 / ((n p)^(b / 2) log n), at most 1/2."""

    stan_file = STAN_FOLDER / "r2d2.stan"
    law = "λ²/τ² is the product of independent Exponential(1) and Gamma({a_pi}, rate 1) variables"
    hyperpriors: ClassVar = {"tau": "1/τ² ~ Gamma({b}, rate 1)"}
    source = (
        "Zhang, Y. D., Naughton, B. P., Bondell, H. D. and Reich, B. J. (2022). Bayesian "
        "regression using a prior on the model fit: the R2-D2 shrinkage prior. Journal of the "
        "American Statistical Association 117, 862-874."
    )
    a_pi: float | None = _shape(None)
    b: float = _shape(0.5)
    tau: float | None = None

    def stan_data(self, problem: Problem) -> dict[str, Any]:
        n, p = problem.observations, problem.coefficients
        a_pi = self.a_pi or 1 / max((n * p) ** (self.b / 2) * math.log(n), 2)
        return super().stan_data(problem) | {"a_pi": a_pi}


@dataclass(frozen=True)
class Nonparametric(Prior):
    """A bulk about the centre, and learned weights over locations. It serves normal means only.

    The bulk is an atom or a normal, and has a head start of `null_count` values. The other weights
    are a softmax of normals with sd `unevenness`.
    """

    stan_file = STAN_FOLDER / "nonparametric" / "nonparametric.stan"
    parameters = ("inclusion",)
    scale_mixture = False
    has_atom = True
    null_count: float = 10.0
    unevenness: float = field(default=4.0, metadata={"bounds": (0, 20)})

    def definition(self, problem: Problem) -> str:
        return (
            "θ comes from a bulk with probability 1 - r, and otherwise from a mixture of normals "
            f"on a grid of locations and widths; r ~ Beta(1, {self.null_count:g}); the bulk is the "
            "centre itself with probability 1/2, and otherwise a normal about it of 0.5, 0.8, 1.3, "
            "2 or 3.2 typical standard errors; the mixture's weights are the softmax of "
            f"independent N(0, {self.unevenness:g}²) variables"
        )

    def stan_data(self, problem: Problem) -> dict[str, Any]:
        raise ValueError(
            "prior='nonparametric' is no scale mixture and has no shape until it is fitted, so it "
            "serves only normal_means. To look at it, pass such a fit; or choose another prior."
        )


# One prior, several, or a dict of them under labels.
Priors = str | Prior | Iterable[Any] | Mapping[Any, Any]

# The priors that serve every setup.
PRIORS: dict[str, type[Prior]] = {
    "anhib": ANHIB,
    "hib": HIB,
    "horseshoe": Horseshoe,
    "strawderman_berger": StrawdermanBerger,
    "neg": NEG,
    "laplace": Laplace,
    "cauchy": Cauchy,
    "student_t": StudentT,
    "normal_jeffreys": NormalJeffreys,
    "normal_gamma": NormalGamma,
    "three_parameter_beta": ThreeParameterBeta,
    "gdp": GDP,
    "dirichlet_laplace": DirichletLaplace,
    "horseshoe_plus": HorseshoePlus,
    "spike_and_slab": SpikeAndSlab,
    "regularized_horseshoe": RegularizedHorseshoe,
    "r2d2": R2D2,
}
_NAMED = PRIORS | {"nonparametric": Nonparametric}


def as_prior(prior: str | Prior) -> Prior:
    """The prior that a name or an object stands for."""
    if isinstance(prior, Prior):
        return prior
    if not isinstance(prior, str):
        raise TypeError(f"prior must be a name or an object such as ANHIB(), not {brief(prior)}.")
    return _NAMED[check_name("prior", prior, _NAMED)]()


def named(priors: Priors) -> dict[str, Any]:
    """One prior or several, each under its key, its name or its repr."""
    if isinstance(priors, Mapping):
        pairs = [(str(label), prior) for label, prior in priors.items()]
    else:
        listed = [priors] if isinstance(priors, str | Prior) else list(priors)
        pairs = [(getattr(prior, "__name__", str(prior)), prior) for prior in listed]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(f"priors must hold distinct priors, not {[label for label, _ in pairs]}.")
    return dict(pairs)
