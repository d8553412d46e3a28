vector[p] lambda = exp(0.5 * local_scales_lp(w, gate, of_group(hyper, 1), constants, plan));
target += gaussian_log_evidence(lambda, reduced_X, gram, reduced_y,
            observations - q, learn_sigma, noise_scale, noise_df);
