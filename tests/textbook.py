"""Each prior from its textbook definition, by brute force. Nothing here is shared with stan/."""

import numpy as np
from scipy import special, stats

import anhib_stan as ah

# A grid in u = log(lambda^2) that is fine near 0 and reaches far into both tails.
_T = np.linspace(-5, 5, 1001)
U = 8 * np.sinh(_T)
_LOG_WIDTH = np.log(8 * np.cosh(_T) * (_T[1] - _T[0]))


def _laplace_mixture(log_rate, log_rate_mass):
    """theta ~ Laplace(rate r) is lambda^2 ~ Exponential(rate r^2 / 2); this averages over r."""
    table_u = np.arange(-120, 120, 0.05)
    exponent = table_u[:, None] + 2 * log_rate - np.log(2)
    table = special.logsumexp(exponent - np.exp(exponent) + log_rate_mass, axis=1)
    return lambda u: np.interp(u, table_u, table, left=-np.inf, right=-np.inf)


def _variance_law(law, u):
    """The log density of u when lambda^2 follows a SciPy distribution."""
    return law.logpdf(np.exp(np.clip(u, -700, 700))) + u


def hib(u, a, b, tau, s=0):
    log_kappa, log_rest = special.log_expit(-u), special.log_expit(u)
    kappa = np.exp(log_kappa)
    return a * log_kappa + b * log_rest - s * kappa - np.log(np.exp(log_rest) / tau**2 + kappa)


def _half_cauchy(u):
    return stats.halfcauchy.logpdf(np.exp(u / 2)) + u / 2


def hyperparameters(prior, points=2048, size=1):
    """A column of equally likely values for each hyperparameter, or the value that is fixed.

    `size` is the number of means, on which two defaults depend.
    """
    first, second, third = stats.qmc.Sobol(3, seed=0).random(points).T[..., None]
    found = {"tau": stats.halfcauchy.ppf(first)}
    match prior:
        case ah.ANHIB():
            M = stats.gamma.ppf(second, prior.a0) / prior.b0
            N = stats.beta.ppf(third, prior.alpha0, prior.beta0)
            found |= {"M": M, "N": N, "a": M * N, "b": M * (1 - N)}
        case ah.NormalGamma():
            found["shape"] = prior.shape or stats.expon.ppf(second)
        case ah.SpikeAndSlab():
            found["tau"] *= 3
            found["inclusion"] = prior.inclusion or stats.beta.ppf(second, 1, 4)
        case ah.RegularizedHorseshoe():
            expected = prior.expected_nonzero or size / 10
            found["tau"] *= expected / (size - expected)
            slab = stats.invgamma.ppf(second, prior.slab_df / 2) * prior.slab_df / 2
            found["slab"] = prior.slab_scale * np.sqrt(slab)
        case ah.R2D2():
            found["tau"] = stats.gamma.ppf(first, prior.b) ** -0.5
    return found | {"tau": getattr(prior, "tau", 1.0) or found["tau"]}


def mixture(prior, points=2048, size=1, given=None):
    """For each of the hyperparameters' values, or those `given`: log weights and variances."""
    hyper = hyperparameters(prior, points, size) | (given or {})
    tau = hyper["tau"]
    variance, zero, u = np.exp(U), 0.0, U - 2 * np.log(tau)
    grid = np.arange(-75, 75, 0.05)
    with np.errstate(all="ignore"):
        match prior:
            case ah.ANHIB():
                density = hib(U, hyper["a"], hyper["b"], tau)
            case ah.HIB():
                density = hib(U, prior.a, prior.b, tau, prior.s)
            case ah.Horseshoe():
                density = _half_cauchy(u)
            case ah.StrawdermanBerger():
                density = _variance_law(stats.betaprime(1, 0.5), u)
            case ah.NEG():
                density = _variance_law(stats.lomax(prior.gamma), u)
            case ah.Laplace():
                density = _variance_law(stats.expon(scale=2), u)
            case ah.StudentT():
                density = _variance_law(stats.invgamma(prior.nu / 2, scale=prior.nu / 2), u)
            case ah.NormalJeffreys():
                density = _variance_law(stats.betaprime(prior.epsilon, prior.epsilon), U)
            case ah.NormalGamma():
                shape = hyper["shape"]
                density = _variance_law(stats.gamma(shape, scale=1 / shape), u)
            case ah.ThreeParameterBeta():
                density = _variance_law(stats.betaprime(prior.b, prior.a), u)
            case ah.GDP():
                rate = stats.gamma(prior.alpha, scale=1 / prior.eta)
                density = _laplace_mixture(grid, rate.logpdf(np.exp(grid)) + grid)(u)
            case ah.DirichletLaplace():
                psi = stats.gamma(prior.a, scale=2)
                density = _laplace_mixture(-grid, psi.logpdf(np.exp(grid)) + grid)(U)
            case ah.HorseshoePlus():
                product = np.convolve(*[np.exp(_half_cauchy(grid))] * 2)
                density = np.log(
                    np.interp(u, 2 * grid[0] + 0.05 * np.arange(len(product)), product)
                )
            case ah.SpikeAndSlab():
                zero = 1 - hyper["inclusion"]
                density = _variance_law(stats.invgamma(prior.nu / 2, scale=prior.nu / 2), u)
            case ah.RegularizedHorseshoe():
                density = _half_cauchy(u)
                variance = 1 / (1 / variance + hyper["slab"] ** -2)
            case ah.R2D2():
                a = prior.a_pi or min(0.5, 1 / (size**prior.b * np.log(size)))
                # An exponential times a gamma has a Bessel density.
                root = 2 * np.exp(u / 2)
                density = (a + 1) / 2 * u + np.log(special.kve(a - 1, root)) - root
        log_weight = np.atleast_2d(np.nan_to_num(density, nan=-np.inf, posinf=-np.inf) + _LOG_WIDTH)
        log_weight = log_weight - special.logsumexp(log_weight, axis=1, keepdims=True)
        log_weight = log_weight + np.log1p(-zero)
        log_weight[:, :1] = np.logaddexp(log_weight[:, :1], np.log(zero))
    return np.broadcast_arrays(log_weight, variance)


def posterior(prior, x, se=1.0):
    """The mean, sd and E[kappa] of each theta, for x ~ N(theta, se^2)."""
    log_weight, variance = mixture(prior, size=len(x))
    # Beyond this a node adds nothing to any posterior.
    variance = np.minimum(variance, 1e100)
    evidence, moments = 0.0, []
    for value, error in zip(*np.broadcast_arrays(x, se), strict=True):
        total = variance + error**2
        joint = log_weight - 0.5 * (np.log(total) + value**2 / total)
        top = joint.max(axis=1, keepdims=True)
        chance, kept = np.exp(joint - top), variance / total
        marginal = chance.sum(axis=1)
        evidence = evidence + top[:, 0] + np.log(marginal)
        terms = (kept * value, (kept * value) ** 2 + kept * error**2, 1 - kept)
        moments.append([np.vecdot(chance, term) / marginal for term in terms])
    mean, square, kappa = (np.array(moments) @ special.softmax(evidence)).T
    return mean, np.sqrt(square - mean**2), kappa


def chance_below(prior, x, points):
    """P(theta < point) for x ~ N(theta, 1), with a row of points for each x."""
    log_weight, variance = mixture(prior, size=len(x))
    kept = 1 / (1 + 1 / np.minimum(variance, 1e100))
    evidence, below = 0.0, []
    for value, row in zip(x, points, strict=True):
        joint = log_weight + stats.norm.logpdf(value, scale=np.sqrt(1 + variance))
        evidence = evidence + special.logsumexp(joint, axis=1)
        chance = special.softmax(joint, axis=1)
        below.append(
            [np.vecdot(chance, special.ndtr((at - kept * value) / kept**0.5)) for at in row]
        )
    return np.array(below) @ special.softmax(evidence)


THETA = np.linspace(-60, 60, 12_001)


def laplace_under_t_noise(x, se, df):
    """Each theta's posterior over THETA, with a half-Cauchy tau. No mixture of normals is used."""
    tau = np.exp(np.linspace(-4, 4, 81))
    prior = special.softmax(-np.abs(THETA) / tau[:, None], axis=1)
    likelihood = stats.t.pdf(x[:, None], np.c_[df], THETA, np.c_[se])
    marginal = likelihood @ prior.T
    chance = special.softmax(np.log(marginal).sum(axis=0) + np.log(tau / (1 + tau**2)))
    return likelihood * ((chance / marginal) @ prior)


def anhib_on_a_grid(x, tau_above, log_a_and_b=np.s_[-3.6:0.9:0.15, -16:0.9:0.25]):
    """P(tau > tau_above) and the means, from a grid that reaches where the prior seldom goes."""
    step, u = 0.5, np.arange(-24, 36, 0.5)
    a, b = np.exp(np.mgrid[log_a_and_b]).reshape(2, -1, 1)
    taus = np.exp(np.arange(-7.75, 12, 0.5))
    sizes, index, counts = np.unique(np.abs(x), return_inverse=True, return_counts=True)
    kernel = stats.norm.pdf(sizes, scale=np.sqrt(1 + np.exp(u))[:, None])
    # The density of M and N, times the Jacobian to log a and log b.
    log_prior = (stats.gamma.logpdf(a + b, 20, scale=1 / 20) + np.log(a * b / (a + b))).ravel()
    evidence, means = [], []
    for tau in taus:
        weight = np.exp(hib(u, a, b, tau))
        weight[:, :1] /= -np.expm1(-step * b)
        weight[:, -1:] /= -np.expm1(-step * a)
        marginal = weight @ kernel
        joint = log_prior + np.log(marginal / weight.sum(axis=1, keepdims=True)) @ counts
        evidence.append(special.logsumexp(joint) + np.log(tau * stats.halfcauchy.pdf(tau)))
        kept = special.softmax(joint) @ (weight * special.expit(u) @ kernel / marginal)
        means.append(kept[index] * x)
    chance = special.softmax(evidence)
    return chance[taus > tau_above].sum(), chance @ means
