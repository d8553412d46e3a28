real sigma = learn_sigma ? sigma_guess * exp(log_noise[1]) : noise_scale;
#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  kappa = fisher_shrinkage(lambda, design, (df + 1) / (df + 3) * weights);
  for (i in 1 : pointwise * n) {
    log_lik[i] = weights[i] * student_t_lpdf(y[i] | df, linear[i], sigma);
  }
}
