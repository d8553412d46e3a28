target += gaussian_log_marginal(local_scales_lp(w, gate, of_group(hyper, 1), constants, plan),
            design, gram, response, known_sigma, sigma_df, prior_squares);
