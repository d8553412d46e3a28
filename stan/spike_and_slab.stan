// Spike and slab (Mitchell & Beauchamp 1988): theta is 0 with probability 1 - inclusion, and
// otherwise sigma tau times a Student's t with nu degrees of freedom.
//   inclusion ~ Beta(1, 4),  tau ~ C+(0, 3), since a slab as narrow as the noise mimics the spike.
functions {
  #include setup/functions.stan
  /** The density of u = log(lambda^2). Here h is {tau, inclusion}, and constants are {nu / 2}. */
  real local_log_density(real u, vector h, data vector constants) {
    return gamma_log_kernel(2 * log(h[1]) - u, constants[1], constants[1]);
  }
  vector local_outline(vector h, data vector constants) {
    return with_zero(with_light_left(outline(2 * log(h[1]), constants[1], constants[1]), 1),
                     1 - h[2]);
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
