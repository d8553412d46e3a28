// The adaptive normal-hypergeometric-inverted-beta prior (Yu, Xu & Cao 2021):
//   kappa ~ HIB(a, b, tau, 0),  M = a + b ~ Gamma(a0, b0),  N = a / M ~ Beta(alpha0, beta0).
functions {
  #include setup/functions.stan
  real local_log_density(real u, vector h, data vector constants) {
    return hib_log_kernel(u, h[1], h[2], h[3], 0);
  }
  vector local_outline(vector h, data vector constants) {
    return hib_outline(h[1], h[2], h[3]);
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
  vector[3] resolution = heavy_tail_resolution((a0 + 3 * sqrt(a0)) / b0);
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0>[groups] a;
  vector<offset=-3>[groups] signal_log_odds;
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  vector[groups] b, M, N, depth;
  for (g in 1 : groups) {
    // Data mostly fix the odds of a signal, which go as b tau^(2 - 2b) at small tau. That is a
    // curved ridge in N and tau, so NUTS moves the odds, and b follows from them.
    depth[g] = log1p_exp(log_visible - 2 * log(tau[g]));
    b[g] = log1p_exp(signal_log_odds[g] + log(depth[g]) + depth[g]) / depth[g];
    M[g] = a[g] + b[g];
    N[g] = a[g] / M[g];
  }
  array[3] vector[groups] hyper = {a, b, tau};
}
model {
  for (g in 1 : groups) {
    target += (a0 - 1) * log(M[g]) - b0 * M[g];
    target += (alpha0 - 1) * log(N[g]) + (beta0 - 1) * log(b[g] / M[g]);
    target += log1m_exp(-b[g] * depth[g]) - log(depth[g] * M[g]); // the Jacobian of M and N
  }
  tau_learned ~ cauchy(0, 1);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
