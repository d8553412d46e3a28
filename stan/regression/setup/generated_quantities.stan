real sigma;
vector[p] beta;
vector[p] kappa; // posterior over prior variance, given the local variances
{
  vector[p + 1] u = local_scales(w, gate, of_group(hyper, 1), constants, plan,
                                 positive_infinity());
  vector[2 * p + 1] drawn = gaussian_rng(u, design, gram, response, noise);
  beta = part(drawn, 1, p);
  kappa = part(drawn, p + 1, 2 * p);
  sigma = drawn[2 * p + 1];
}
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan, positive_infinity());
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
    rest -= j <= q ? U[i, j] * unshrunk[j] : X[i, j - q] * beta[j - q];
  }
  log_lik[i] = -0.5 * square(rest / sigma) - log(sigma * sqrt(2 * pi()));
}
