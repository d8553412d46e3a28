// Sets unshrunk and beta, and declares this draw's u and linear predictor.
vector[p] u = local_scales(w, gate, of_group(hyper, 1), constants, plan);
vector[q + p] coefficients = scaled_coefficients(standard, prior_sds
                               (unshrunk_scale, u), information);
vector[n] linear = design * coefficients;
unshrunk = head(coefficients, q);
beta = tail(coefficients, p);
