#include glm/parameters.stan
real<lower=0> extra_cv; // 1 / sqrt(phi), the coefficient of variation beyond Poisson's
