#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  kappa = fisher_shrinkage(lambda, design, tried .* inv_logit(linear) .* inv_logit(-linear));
  for (i in 1 : pointwise * n) {
    log_lik[i] = weights[i]
                 * (lchoose(trials[i], successes[i]) + successes[i] * linear[i]
                    - trials[i] * log1p_exp(linear[i]));
  }
}
