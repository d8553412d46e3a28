// Regression in any family, on the linear predictor offsets + U * unshrunk + X * beta. The prior is
// on beta / sigma, and sigma is 1 for counts and times. The columns of a group share a local scale.
#include functions/prior_tools.stanfunctions
#include functions/local_scales.stanfunctions
#include functions/partial_centering.stanfunctions
#include functions/gaussian.stanfunctions
#include functions/cox.stanfunctions

/** The prior sd of each coefficient: first the unshrunk ones, then sigma times each lambda. */
vector prior_sds(data array[] real unshrunk_scale, real sigma, vector lambda) {
  int q = size(unshrunk_scale);
  vector[q + rows(lambda)] scale;
  for (j in 1 : rows(scale)) {
    scale[j] = j <= q ? unshrunk_scale[j] : sigma * lambda[j - q];
  }
  return scale;
}

/** The precision with which each column is measured, if each row has the precision `weight`. */
vector column_information(matrix design, vector weight) {
  return square(design)' * weight;
}

/** A count with the mean m and the variance m + m^2 / phi. Unlike Stan's own, it may pass 2^31. */
real negative_binomial_log_density(data real count, real log_mean, real phi) {
  real log_odds = log_mean - log(phi);
  real log_ways = -lbeta(count + 1, phi) - log(count + phi);
  return log_ways - count * log1p_exp(-log_odds) - phi * log1p_exp(log_odds);
}
