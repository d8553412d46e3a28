// R2-D2 (Zhang, Naughton, Bondell & Reich 2022) with a = p a_pi, where the scales are independent:
//   lambda^2 = tau^2 E G,  E ~ Exponential(1),  G ~ Gamma(a_pi, 1),  1 / tau^2 ~ Gamma(b, 1).
functions {
  #include setup/functions.stan
  #include functions/laplace_mixture.stanfunctions
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    return laplace_mixture_log_kernel(u - 2 * log(tau), constants);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real a_pi = constants[1];
    real location = 2 * log(tau) + log(a_pi + 0.5);
    // The log density falls as 2 sqrt(E G), and E G is about 1/2 at the location.
    real tail_rate = sqrt(0.5);
    return with_light_right(outline(location, fmin(a_pi, 1), tail_rate), 0.5);
  }
}
data {
  #include setup/data.stan
  real<lower=0> a_pi;
  real<lower=0> b;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[2 + laplace_mixture_size()] constants = laplace_mixture_table(a_pi, 1, 0);
  vector[3] resolution = light_tail_resolution(1, 0.5, tau_given);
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
  inv_square(tau_learned) ~ gamma(b, 1);
  target += -3 * sum(log(tau_learned)); // the Jacobian of 1 / tau^2
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
