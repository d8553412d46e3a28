#include glm/model.stan
vector[n] linear = offsets + design * coefficients;
extra_cv ~ exponential(1);
real precision = inv_square(extra_cv);
for (i in 1 : n) {
  target += weights[i] * neg_binomial_2_log_lpmf(overdispersed[i] | linear[i], precision);
}
