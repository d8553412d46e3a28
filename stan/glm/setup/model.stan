vector[scales] u = local_scales_lp(w, gate, of_group(hyper, 1), constants, plan);
vector[p] lambda = column_sds(u, scale_of);
if (variance_penalty > 0) {
  target += -variance_penalty * sum(exp(u));
}
if (is_gaussian) {
  target += gaussian_log_evidence(lambda, reduced_X, gram, reduced_y,
              observations - q, learn_sigma, noise_scale, noise_df);
} else {
  real sigma = !has_sigma ? 1 : learn_sigma ? sigma_guess * exp(log_noise[1]) : noise_scale;
  vector[q + p] prior_sd = prior_sds(unshrunk_scale, sigma, lambda);
  vector[q + p] coefficients = scaled_coefficients_lp(standard, prior_sd, information);
  if (is_bernoulli) {
    target += bernoulli_logit_glm_lpmf(outcome | design, offsets, coefficients);
  } else {
    vector[n] linear = offsets + design * coefficients;
    if (is_student_t) {
      target += gamma_lpdf(df[1] - 1 | 2, 0.1);
      target += -noise_df * log(sigma) - 0.5 * abs(noise_df) * square(noise_scale / sigma);
      vector[n] scores = (y - linear) / sigma;
      target += sum(weights) * (-lbeta(df[1] / 2, 0.5) - 0.5 * log(df[1]) - log(sigma))
                - (df[1] + 1) / 2 * dot_product(weights, log1p(square(scores) / df[1]));
    } else if (is_binomial) {
      target += dot_product(weighted_y, linear) - dot_product(weighted_trials, log1p_exp(linear));
    } else if (is_poisson) {
      target += dot_product(weighted_y, linear) - dot_product(weights, exp(linear));
    } else if (is_negative_binomial) {
      target += -extra_cv[1]; // Exponential(1)
      real phi = inv_square(extra_cv[1]);
      for (i in 1 : n) {
        target += weights[i] * negative_binomial_log_density(y[i], linear[i], phi);
      }
    } else {
      target += cox_log_likelihood(linear, y, event, weights, latest_first);
    }
  }
}
