// The adaptive normal-hypergeometric-inverted-beta prior (Yu, Xu & Cao 2021):
//   theta ~ N(0, sigma^2 (1 / kappa - 1)),  kappa ~ HIB(a, b, tau, 0),  a = M N,  b = M (1 - N).
functions {
  #include setup/functions.stan
  #include functions/signal_odds.stanfunctions
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real a = h[1];
    real b = h[2];
    real tau = h[3];
    // Both are logs, since kappa = 1 / (1 + exp(u)) rounds to 1 where much of the mass can lie.
    real log_kappa = -log1p_exp(u);
    real log1m_kappa = u + log_kappa;
    real log_jacobian = log_kappa + log1m_kappa; // |d kappa / du| = kappa (1 - kappa)
    return hib_log_density(log_kappa, log1m_kappa, a, b, tau) + log_jacobian;
  }
  vector local_outline(vector h, data vector constants) {
    real a = h[1];
    real b = h[2];
    real tau = h[3];
    return hib_outline(a, b, tau);
  }
}
data {
  #include setup/data.stan
  real<lower=0> a0;
  real<lower=0> b0;
  real<lower=0> alpha0;
  real<lower=0> beta0;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[0] constants;
  vector[3] resolution = heavy_tail_resolution((a0 + 3 * sqrt(a0)) / b0); // M's mean plus 3 sd
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0>[groups] a;
  vector<offset=-3>[groups] signal_log_odds; // stands in for b
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  vector[groups] b, M, N;
  for (g in 1 : groups) {
    b[g] = b_from_signal_odds(signal_log_odds[g], tau[g], log_visible);
    M[g] = a[g] + b[g];
    N[g] = a[g] / M[g];
  }
  array[3] vector[groups] hyper = {a, b, tau};
}
model {
  M ~ gamma(a0, b0);
  N ~ beta(alpha0, beta0);
  tau_learned ~ cauchy(0, 1);
  target += log_jacobian_of_signal_odds(signal_log_odds, M, tau, beta0, log_visible);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
