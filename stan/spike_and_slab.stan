// Spike and slab (Mitchell & Beauchamp 1988): theta is 0 with probability 1 - inclusion, and
// otherwise sigma tau times a Student's t with nu degrees of freedom.
//   inclusion ~ Beta(1, 4),  tau ~ C+(0, 3), since a slab as narrow as the noise mimics the spike.
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2) in the slab, less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    real half_nu = constants[1];
    return gamma_log_kernel(2 * log(tau) - u, half_nu, half_nu);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    real inclusion = h[2];
    real half_nu = constants[1];
    vector[8] slab = with_light_left(outline(2 * log(tau), half_nu, half_nu), 1);
    return with_zero(slab, 1 - inclusion);
  }
}
data {
  #include setup/data.stan
  real<lower=0> nu;
  real<lower=0, upper=1> inclusion_given; // 0 learns it
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[1] constants = [nu / 2]';
  vector[3] resolution = heavy_tail_resolution(nu / 2 + 1);
  #include setup/transformed_data.stan
}
parameters {
  vector<lower=0, upper=1>[inclusion_given > 0 ? 0 : groups] inclusion_learned;
  vector<lower=0>[tau_given > 0 ? 0 : groups] tau_learned;
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] inclusion = given_or_learned(inclusion_given, inclusion_learned, groups);
  vector[groups] tau = given_or_learned(tau_given, tau_learned, groups);
  array[2] vector[groups] hyper = {tau, inclusion};
}
model {
  inclusion_learned ~ beta(1, 4);
  tau_learned ~ cauchy(0, 3);
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
