"""The kinds of outcome. Each is one object, and nothing else depends on its name."""

from .base import Family, Options, Specification
from .continuous import Gaussian, StudentT
from .counts import Bernoulli, Binomial, NegativeBinomial, Poisson
from .survival import Cox

FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "student_t": StudentT(),
    "bernoulli": Bernoulli(),
    "binomial": Binomial(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
    "cox": Cox(),
}

__all__ = ["FAMILIES", "Family", "Options", "Specification"]
