#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  kappa = fisher_shrinkage(lambda, design, weights .* exp(linear));
  for (i in 1 : pointwise * n) {
    log_lik[i] = weights[i] * (counts[i] * linear[i] - exp(linear[i]) - lgamma(counts[i] + 1));
  }
}
