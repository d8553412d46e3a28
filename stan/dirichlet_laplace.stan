// The Dirichlet-Laplace prior (Bhattacharya, Pati, Pillai & Dunson 2015):
//   theta / sigma ~ Laplace(scale psi),  psi ~ Gamma(a, rate 1/2).
// So lambda^2 = 8 E G^2, with E ~ Exponential(1) and G ~ Gamma(a, 1).
functions {
  #include setup/functions.stan
  #include functions/laplace_mixture.stanfunctions
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    return laplace_mixture_log_kernel(u - log(8), constants);
  }
  vector local_outline(vector h, data vector constants) {
    real a = constants[1];
    real location = log(8) + 2 * log(a + 0.5);
    // The log density falls as 1.9 (E G^2)^(1/3), whose slope is about 1/2 at the location.
    real tail_rate = 0.5;
    return with_light_right(outline(location, fmin(a / 2, 1), tail_rate), 1.0 / 3);
  }
}
data {
  #include setup/data.stan
  real<lower=0> a;
}
transformed data {
  vector[2 + laplace_mixture_size()] constants = laplace_mixture_table(a, 2, 0);
  vector[3] resolution = light_tail_resolution(1, 1.0 / 3, 1);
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
