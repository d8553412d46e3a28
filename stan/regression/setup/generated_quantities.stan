real sigma = noise_scale;
vector[p] beta;
vector[p] kappa; // posterior over prior variance, given the local variances
{
  vector[p] lambda = exp(0.5 * local_scales(w, gate, of_group(hyper, 1), constants, plan));
  matrix[min(dims(reduced_X)), min(dims(reduced_X))] L = ridge_factor(reduced_X, gram, lambda);
  if (learn_sigma) {
    real misfit = ridge_misfit(L, reduced_X, lambda, reduced_y);
    sigma = sigma_rng(misfit, observations - q, noise_scale, noise_df);
  }
  beta = ridge_rng(L, reduced_X, lambda, reduced_y, sigma);
  kappa = ridge_shrinkage(L, reduced_X, lambda);
}
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan);
vector[q] unshrunk = unshrunk_rng(R, beta, sigma);
array[pointwise * n] real log_lik;
if (pointwise) {
  vector[n] linear = design * append_row(unshrunk, beta);
  for (i in 1 : n) {
    log_lik[i] = normal_lpdf(y[i] | linear[i], sigma);
  }
}
