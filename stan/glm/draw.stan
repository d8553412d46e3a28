// Sets unshrunk and beta, and declares this draw's lambda and linear predictor.
vector[p] lambda = column_sds(local_scales(w, gate, of_group(hyper, 1), constants, plan),
                              scale_of);
vector[q + p] prior_sd = prior_sds(unshrunk_scale, sigma, lambda);
vector[q + p] coefficients = scaled_coefficients(standard, prior_sd, information);
vector[n] linear = offsets + design * coefficients;
unshrunk = head(coefficients, q);
beta = tail(coefficients, p);
