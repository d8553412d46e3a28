// The hypergeometric inverted-beta prior (Polson & Scott 2012): kappa ~ HIB(a, b, tau, s).
functions {
  #include setup/functions.stan
  /** The density of u = log(lambda^2). Here h is {tau}, and constants are {a, b, s}. */
  real local_log_density(real u, vector h, data vector constants) {
    return hib_log_kernel(u, constants[1], constants[2], h[1], constants[3]);
  }
  vector local_outline(vector h, data vector constants) {
    return hib_outline(constants[1], constants[2], h[1]);
  }
}
data {
  #include setup/data.stan
  real<lower=0> a;
  real<lower=0> b;
  real s;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[3] constants = [a, b, s]';
  vector[3] resolution = heavy_tail_resolution(a + b + abs(s));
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
