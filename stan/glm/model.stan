// Declares the coefficients of `design`, and adds their prior. The family adds the likelihood.
vector[p] u = local_scales_lp(w, gate, of_group(hyper, 1), constants, plan);
vector[q + p] coefficients = scaled_coefficients_lp(standard, prior_sds
                               (unshrunk_scale, u), information);
