// Student's t prior: lambda^2 / tau^2 ~ InvGamma(nu / 2, nu / 2). At nu = 1 it is the Cauchy prior.
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real half_nu = constants[1];
    return gamma_log_kernel(2 * log(tau) - u, half_nu, half_nu);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real half_nu = constants[1];
    return with_light_left(outline(2 * log(tau), half_nu, half_nu), 1);
  }
}
data {
  #include setup/data.stan
  real<lower=0> nu;
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[1] constants = [nu / 2]';
  vector[3] resolution = heavy_tail_resolution(nu / 2 + 1);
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
