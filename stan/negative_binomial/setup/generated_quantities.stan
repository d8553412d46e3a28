real phi = inv_square(extra_cv);
#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  kappa = fisher_shrinkage(lambda, design, phi * weights .* inv_logit(linear - log(phi)));
  for (i in 1 : pointwise * n) {
    log_lik[i] = weights[i] * neg_binomial_2_log_lpmf(overdispersed[i] | linear[i], phi);
  }
}
