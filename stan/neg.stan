// The normal-exponential-gamma prior (Griffin & Brown 2005):
//   p(lambda^2) is proportional to (1 + lambda^2 / tau^2)^-(gamma + 1).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real gamma = constants[1];
    return beta_prime_log_kernel(u - 2 * log(tau), gamma, 1);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real gamma = constants[1];
    return outline(2 * log(tau), 1, gamma);
  }
}
data {
  #include setup/data.stan
  real<lower=0> gamma;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[1] constants = [gamma]';
  vector[3] resolution = heavy_tail_resolution(gamma + 1);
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
