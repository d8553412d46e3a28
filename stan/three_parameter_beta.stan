// The three-parameter beta prior (Armagan, Dunson & Clyde 2011):
//   lambda^2 / tau^2 ~ BetaPrime(b, a).
// As in HIB, a sets the tail and b the peak; the source names them the other way round.
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real a = constants[1];
    real b = constants[2];
    return beta_prime_log_kernel(u - 2 * log(tau), a, b);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real a = constants[1];
    real b = constants[2];
    return outline(2 * log(tau) + log(b + 1) - log(a + 1), b, a);
  }
}
data {
  #include setup/data.stan
  real<lower=0> a;
  real<lower=0> b;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[2] constants = [a, b]';
  vector[3] resolution = heavy_tail_resolution(a + b);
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
