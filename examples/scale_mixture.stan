// A prior of your own: an atom at 0 and bumps at lambda = 1, 2, 4, 8 and 16, with learned weights.
functions {
  #include setup/functions.stan
  real local_log_density(real u, vector h, data vector constants) {
    array[5] real bump;
    for (k in 1 : 5) {
      real weight = h[k + 1];
      bump[k] = log(weight) + beta_prime_log_kernel(u - (k - 1) * log(4), 5.0, 5.0);
    }
    return log_sum_exp(bump);
  }
  vector local_outline(vector h, data vector constants) {
    real zero_share = h[1] / sum(h);
    return with_zero(with_bend(outline(0.0, 5.0, 5.0), log(256)), zero_share);
  }
}
data {
  #include setup/data.stan
  real<lower=0> concentration;
}
transformed data {
  vector[0] constants;
  vector[3] resolution = heavy_tail_resolution(5);
  #include setup/transformed_data.stan
}
parameters {
  array[6] vector<lower=0>[groups] hyper; // independent gammas, so their shares are Dirichlet
  #include setup/parameters.stan
}
transformed parameters {
  vector[groups] zero_share;
  for (g in 1 : groups) {
    zero_share[g] = hyper[1, g] / sum(of_group(hyper, g));
  }
}
model {
  for (k in 1 : 6) {
    hyper[k] ~ gamma(k == 1 ? 3 : concentration, 1);
  }
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
