#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  kappa = fisher_shrinkage(lambda, design, inv_logit(linear) .* inv_logit(-linear));
  for (i in 1 : pointwise * n) {
    log_lik[i] = log_inv_logit(outcome[i] ? linear[i] : -linear[i]);
  }
}
