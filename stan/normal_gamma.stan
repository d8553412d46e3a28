// The normal-gamma prior (Griffin & Brown 2010):
//   lambda^2 / tau^2 ~ Gamma(shape, shape),  shape ~ Exponential(1).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real shape = h[2];
    return gamma_log_kernel(u - 2 * log(tau), shape, shape);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real shape = h[2];
    return with_light_right(outline(2 * log(tau) + log1p(1 / shape), shape, 1 + shape), 1);
  }
}
data {
  #include setup/data.stan
  real<lower=0> shape_given; // 0 learns the shape
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[0] constants;
  vector[3] resolution = light_tail_resolution(shape_given > 0 ? shape_given : 5, 1,
                           shape_given > 0 ? tau_given / sqrt(2 * shape_given) : tau_given / 3);
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0>[shape_given > 0 ? 0 : groups] shape_learned;
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] shape = given_or_learned(shape_given, shape_learned, groups);
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  array[2] vector[groups] hyper = {tau, shape};
}
model {
  shape_learned ~ exponential(1);
  tau_learned ~ cauchy(0, 1);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
