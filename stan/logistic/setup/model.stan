vector[p + 1] scales = local_scales(w, gate, of_group(hyper, 1), constants, plan, log_cap);
vector[q + p + 1] scaled = scaled_coefficients(standard, scales, unshrunk_scale, information);
target += scales[p + 1] + scaled[q + p + 1];
target += bernoulli_logit_glm_lpmf(outcome | design, 0.0, part(scaled, 1, q + p));
