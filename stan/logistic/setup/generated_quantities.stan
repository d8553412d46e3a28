vector[q] unshrunk;
vector[p] beta;
vector[p] kappa; // 1 / (1 + lambda^2 * the column's information in this draw)
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan, log_cap);
array[pointwise * n] real log_lik;
{
  vector[p + 1] u = local_scales(w, gate, of_group(hyper, 1), constants, plan, log_cap);
  vector[q + p + 1] scaled = scaled_coefficients(standard, u, unshrunk_scale, information);
  vector[q + p] coefficients = part(scaled, 1, q + p);
  vector[n] logit_p = design * coefficients;
  vector[n] weight;
  for (i in 1 : n) {
    weight[i] = inv_logit(logit_p[i]) * inv_logit(-logit_p[i]);
    if (pointwise) {
      log_lik[i] = -log1p_exp(outcome[i] ? -logit_p[i] : logit_p[i]);
    }
  }
  unshrunk = part(coefficients, 1, q);
  beta = part(coefficients, q + 1, q + p);
  for (j in 1 : p) {
    real seen = 0;
    for (i in 1 : n) {
      seen += weight[i] * square(design[i, q + j]);
    }
    kappa[j] = 1 / (1 + exp(u[j]) * seen);
  }
}
