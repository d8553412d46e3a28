real sigma = !has_sigma ? 1 : size(log_noise) ? sigma_guess * exp(log_noise[1]) : noise_scale;
array[is_negative_binomial] real phi = inv_square(extra_cv);
vector[q] unshrunk;
vector[p] beta;
// Gaussian: posterior over prior variance. Otherwise 1 / (1 + lambda^2 * the column's information).
vector[p] kappa;
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan);
array[is_cox ? 0 : pointwise * n] real log_lik;
{
  vector[scales] u = local_scales(w, gate, of_group(hyper, 1), constants, plan);
  vector[p] lambda = column_sds(u, scale_of);
  if (is_gaussian) {
    matrix[min(reduced_rows, p), min(reduced_rows, p)] L = ridge_factor(reduced_X, gram, lambda);
    if (learn_sigma) {
      real misfit = ridge_misfit(L, reduced_X, lambda, reduced_y);
      sigma = sigma_rng(misfit, observations - q, noise_scale, noise_df);
    }
    beta = ridge_rng(L, reduced_X, lambda, reduced_y, sigma);
    unshrunk = unshrunk_rng(R, beta, sigma);
    kappa = ridge_shrinkage(L, reduced_X, lambda);
  } else {
    vector[q + p] prior_sd = prior_sds(unshrunk_scale, sigma, lambda);
    vector[q + p] coefficients = scaled_coefficients(standard, prior_sd, information);
    unshrunk = head(coefficients, q);
    beta = tail(coefficients, p);
  }
  vector[n] linear = offsets + design * append_row(unshrunk, beta);

  vector[q + p] fitted_information;
  if (is_student_t) {
    fitted_information = column_information(design, (df[1] + 1) / (df[1] + 3) * weights);
  } else if (is_binomial) {
    vector[n] trial_variance = inv_logit(linear) .* inv_logit(-linear);
    fitted_information = column_information(design, weighted_trials .* trial_variance);
  } else if (is_poisson) {
    fitted_information = column_information(design, weights .* exp(linear));
  } else if (is_negative_binomial) {
    vector[n] row_information = phi[1] * inv_logit(linear - log(phi[1]));
    fitted_information = column_information(design, weights .* row_information);
  } else if (is_cox) {
    fitted_information = cox_information(design, linear, y, event, weights, latest_first);
  }
  if (!is_gaussian) {
    kappa = inv(1 + square(lambda) .* tail(fitted_information, p));
  }

  for (i in 1 : size(log_lik)) {
    if (is_gaussian) {
      log_lik[i] = normal_lpdf(y[i] | linear[i], sigma);
    } else if (is_student_t) {
      log_lik[i] = student_t_lpdf(y[i] | df[1], linear[i], sigma);
    } else if (is_binomial) {
      log_lik[i] = lchoose(trials[i], y[i]) + y[i] * linear[i] - trials[i] * log1p_exp(linear[i]);
    } else if (is_poisson) {
      log_lik[i] = y[i] * linear[i] - exp(linear[i]) - lgamma(y[i] + 1);
    } else {
      log_lik[i] = negative_binomial_log_density(y[i], linear[i], phi[1]);
    }
    log_lik[i] *= weights[i];
  }
}
