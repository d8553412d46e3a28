// The Strawderman-Berger prior (Strawderman 1971; Berger 1980): at tau = 1, kappa ~ Beta(1/2, 1).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    return beta_prime_log_kernel(u - 2 * log(tau), 0.5, 1);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    return outline(2 * log(tau), 1, 0.5);
  }
}
data {
  #include setup/data.stan
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[0] constants;
  vector[3] resolution = heavy_tail_resolution(1.5);
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  array[1] vector[groups] hyper = {tau};
}
model {
  tau_learned ~ cauchy(0, 1);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
