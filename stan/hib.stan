// The hypergeometric inverted-beta prior (Polson & Scott 2012): kappa ~ HIB(a, b, tau, s).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real a = constants[1];
    real b = constants[2];
    real s = constants[3];
    // Both are logs, since kappa = 1 / (1 + exp(u)) rounds to 1 where much of the mass can lie.
    real log_kappa = -log1p_exp(u);
    real log1m_kappa = u + log_kappa;
    real log_jacobian = log_kappa + log1m_kappa; // |d kappa / du| = kappa (1 - kappa)
    return hib_log_density(log_kappa, log1m_kappa, a, b, tau, s) + log_jacobian;
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real a = constants[1];
    real b = constants[2];
    return hib_outline(a, b, tau);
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
