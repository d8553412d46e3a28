// Declares the coefficients of `design`, and adds their prior. The family adds the likelihood.
vector[scales] u = local_scales_lp(w, gate, of_group(hyper, 1), constants, plan);
vector[q + p] prior_sd = prior_sds(unshrunk_scale, sigma, column_sds(u, scale_of));
vector[q + p] coefficients = scaled_coefficients_lp(standard, prior_sd, information);
if (restraint > 0) {
  target += -restraint * sum(exp(u));
}
