// The generalised double Pareto prior (Armagan, Dunson & Lee 2013):
//   theta / (sigma tau) ~ Laplace(rate r),  r ~ Gamma(alpha, eta).
// So lambda^2 = 2 (tau eta)^2 E / G^2, with E ~ Exponential(1) and G ~ Gamma(alpha, 1).
functions {
  #include setup/functions.stan
  #include functions/laplace_mixture.stanfunctions
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real eta = constants[2];
    return laplace_mixture_log_kernel(u - log(2 * square(tau * eta)), constants);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real alpha = constants[1];
    real eta = constants[2];
    return outline(log(2 * square(tau * eta / (alpha + 0.5))), 1, alpha / 2);
  }
}
data {
  #include setup/data.stan
  real<lower=0> alpha;
  real<lower=0> eta;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[2 + laplace_mixture_size()] constants = laplace_mixture_table(alpha, -2, eta);
  vector[3] resolution = heavy_tail_resolution(1 + alpha / 2);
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
