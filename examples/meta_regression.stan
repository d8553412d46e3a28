// Meta-regression with study effects under ANHIB: most studies lie on the line, and a few far off.
//   y[i] ~ N(intercept + X[i] * beta + effect[i], se[i]^2)
functions {
  #include functions/hib_model.stanfunctions
}
data {
  int<lower=1> n;
  int<lower=0> k;
  vector[n] y;
  vector<lower=0>[n] se;
  matrix[n, k] X; // moderators, best centred
}
transformed data {
  real sigma = exp(mean(log(se))); // the unit in which the prior measures an effect
}
parameters {
  real<multiplier=sigma> intercept; // under a flat prior, as beta is
  vector<multiplier=sigma>[k] beta;
  real<lower=0> M;
  real<lower=0, upper=1> N;
  real<lower=0> tau;
}
transformed parameters {
  vector[n] line = intercept + X * beta;
}
model {
  M ~ gamma(20, 20);
  N ~ beta(1, 1);
  tau ~ cauchy(0, 1);
  y ~ hib_normal(line, se, sigma, M * N, M * (1 - N), tau, 0); // the effects are integrated out
}
generated quantities {
  vector[n] effect = hib_theta_rng(y, line, se, sigma, M * N, M * (1 - N), tau, 0);
}
