// The horseshoe+ (Bhadra, Datta, Polson & Willard 2017): lambda / tau is a product of two C+(0, 1).
// The density of r = log(lambda / tau) is proportional to r / sinh(r).
functions {
  #include setup/functions.stan
  /** The log density of u = log(lambda^2), less its constant. */
  real local_log_density(real u, vector h, data vector constants) {
    real tau = h[1];
    // The small constant steps over the removable singularity at r = 0.
    real r = sqrt(square(u / 2 - log(tau)) + 1e-8);
    return log(r) - r - log1m_exp(-2 * r);
  }
  vector local_outline(vector h, data vector constants) {
    real tau = h[1];
    // The tails go as d exp(-d / 2). This rate gives their mass past the setups' margin, d = 10.7.
    real tail_rate = 0.5 * 10.7 / (10.7 + 2);
    return outline(2 * log(tau), tail_rate, tail_rate);
  }
}
data {
  #include setup/data.stan
  real<lower=0> tau_given; // 0 learns tau
}
transformed data {
  vector[0] constants;
  vector[3] resolution = heavy_tail_resolution(1);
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
