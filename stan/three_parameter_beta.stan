// The three-parameter beta prior (Armagan, Dunson & Clyde 2011):
//   lambda^2 / tau^2 ~ BetaPrime(b, a).
// As in HIB, a sets the tail and b the peak; the source names them the other way round.
functions {
  #include setup/functions.stan
  /** The density of u = log(lambda^2). Here h is {tau}, and constants are {a, b}. */
  real local_log_density(real u, vector h, data vector constants) {
    return beta_prime_log_kernel(u - 2 * log(h[1]), constants[1], constants[2]);
  }
  vector local_outline(vector h, data vector constants) {
    return outline(2 * log(h[1]) + log(constants[2] + 1) - log(constants[1] + 1), constants[2],
                   constants[1]);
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
