// A proper form of the normal-Jeffreys prior (Figueiredo 2003): kappa ~ Beta(epsilon, epsilon).
// Its limit at epsilon = 0, p(lambda^2) = 1 / lambda^2, has no proper posterior.
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real epsilon = constants[1];
    return beta_prime_log_kernel(u, epsilon, epsilon);
  }
  vector local_outline(vector h, data vector constants) {
    real epsilon = constants[1];
    return outline(0, epsilon, epsilon);
  }
}
data {
  #include setup/data.stan
  real<lower=0> epsilon;
}
transformed data {
  vector[1] constants = [epsilon]';
  vector[3] resolution = heavy_tail_resolution(1 + 2 * epsilon);
  #include setup/transformed_data.stan
}
parameters {
  #include setup/parameters.stan
}
transformed parameters {
  array[0] vector[groups] hyper;
}
model {
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
