// The adaptive normal-hypergeometric-inverted-beta prior (Yu, Xu & Cao 2021):
//   kappa ~ HIB(a, b, tau, 0),  M = a + b ~ Gamma(a0, b0),  N = a / M ~ Beta(alpha0, beta0).
functions {
  #include setup/functions.stan
  vector local_log_density(vector u, vector h, data vector constants) {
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
  vector<lower=0>[groups] M;
  vector<lower=0, upper=1>[groups] N;
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] a = M .* N;
  vector[groups] b = M .* (1 - N);
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  array[3] vector[groups] hyper = {a, b, tau};
}
model {
  M ~ gamma(a0, b0);
  N ~ beta(alpha0, beta0);
  tau_learned ~ cauchy(0, 1);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
