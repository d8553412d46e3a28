real sigma = noise_scale;
vector[p] beta;
vector[p] kappa; // posterior over prior variance, given the local variances
{
  vector[p] prior_sd = column_sds(local_scales(w, gate, of_group(hyper, 1), constants, plan),
                                  scale_of);
  matrix[factor_side, factor_side] factor = ridge_factor(design, gram, prior_sd);
  if (learn_sigma) {
    real misfit = ridge_misfit(factor, design, prior_sd, response);
    sigma = sqrt((misfit + prior_squares) / chi_square_rng(sigma_df));
  }
  beta = ridge_rng(factor, design, prior_sd, response, sigma);
  kappa = ridge_shrinkage(factor, design, prior_sd);
}
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan);
array[q] real unshrunk;
for (back in 1 : q) {
  int k = q + 1 - back;
  real rest = R[k, q + p + 1] + sigma * std_normal_rng();
  for (j in k + 1 : q + p) {
    rest -= R[k, j] * (j <= q ? unshrunk[j] : beta[j - q]);
  }
  unshrunk[k] = rest / R[k, k];
}
array[pointwise * n] real log_lik;
for (i in 1 : pointwise * n) {
  real rest = y[i];
  for (j in 1 : q + p) {
    rest -= all_columns[i, j] * (j <= q ? unshrunk[j] : beta[j - q]);
  }
  log_lik[i] = normal_lpdf(rest | 0, sigma);
}
