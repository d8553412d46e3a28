// Counts with group effects under ANHIB: most groups share one rate, and a few do not.
//   y[i] ~ Poisson(exposure[i] * exp(intercept + effect[i]))
functions {
  #include functions/hib_model.stanfunctions
}
data {
  int<lower=1> n;
  array[n] int<lower=0> y;
  vector<lower=0>[n] exposure;
}
transformed data {
  // Rough estimates of the log rates only guide the sampler. They leave the posterior as it is.
  vector[n] rough = log((to_vector(y) + 0.5) ./ exposure);
  vector[n] se = inv_sqrt(to_vector(y) + 0.5);
  real sigma = 0.25; // the unit in which the prior measures an effect
}
parameters {
  real intercept;
  real<lower=0.01, upper=10> M; // its prior has no mass outside, and warm-up then cannot overflow
  real<lower=0, upper=1> N;
  real<lower=0> tau;
  vector[n] z_scale, z_value;
}
transformed parameters {
  vector[n] shared = rep_vector(intercept, n);
  vector[n] effect = hib_theta(z_scale, z_value, rough, shared, se, sigma,
                               M * N, M * (1 - N), tau, 0);
}
model {
  intercept ~ normal(0, 10);
  M ~ gamma(20, 20);
  N ~ beta(1, 1);
  tau ~ cauchy(0, 1);
  // These lines give the effects their posterior as if the rough estimates were the data, ...
  z_scale ~ std_normal();
  z_value ~ std_normal();
  rough ~ hib_normal(shared, se, sigma, M * N, M * (1 - N), tau, 0);
  // ... and these put the true likelihood in place of theirs.
  target += -normal_lpdf(rough | shared + effect, se);
  y ~ poisson_log(log(exposure) + shared + effect);
}
