// The regularised horseshoe (Piironen & Vehtari 2017): a horseshoe whose scale is capped at `slab`.
//   1 / lambda^2 = 1 / (tau C+(0, 1))^2 + 1 / slab^2,  tau ~ C+(0, tau_scale),
//   slab^2 ~ InvGamma(slab_df / 2, slab_df slab_scale^2 / 2).
// With p0 of p coefficients expected to be non-zero, tau_scale = p0 / (p - p0) / sqrt(rows of X).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2) before the cap, less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    return beta_prime_log_kernel(u - 2 * log(tau), 0.5, 0.5);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real slab = h[2];
    return with_cap(outline(2 * log(tau), 0.5, 0.5), 2 * log(slab));
  }
}
data {
  #include setup/data.stan
  real<lower=0> tau_scale;
  real<lower=0> slab_scale;
  real<lower=0> slab_df;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[0] constants;
  vector[3] resolution = heavy_tail_resolution(1);
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0>[groups] slab_variance;
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] slab = slab_scale * sqrt(slab_variance);
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  array[2] vector[groups] hyper = {tau, slab};
}
model {
  slab_variance ~ inv_gamma(slab_df / 2, slab_df / 2);
  tau_learned ~ cauchy(0, tau_scale);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
