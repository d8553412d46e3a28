// R2-D2 (Zhang, Naughton, Bondell & Reich 2022) with a = p a_pi, where the scales are independent:
//   lambda^2 = tau^2 E G,  E ~ Exponential(1),  G ~ Gamma(a_pi, 1),  1 / tau^2 ~ Gamma(b, 1).
functions {
  #include setup/functions.stan
  #include functions/laplace_mixture.stanfunctions
  real local_log_density(real u, vector h, data vector constants) {
    return laplace_mixture_log_kernel(u - 2 * log(h[1]), constants);
  }
  vector local_outline(vector h, data vector constants) {
    real location = 2 * log(h[1]) + log(constants[1] + 0.5);
    return with_light_right(outline(location, fmin(constants[1], 1), 0.7), 0.5);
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
  for (value in tau_learned) {
    target += gamma_log_kernel(-2 * log(value), b, 1) - log(value);
  }
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
