#include glm/generated_quantities.stan
{
  #include glm/draw.stan
  vector[n] chance = inv_logit(linear);
  vector[n] weight = chance .* (1 - chance);
  kappa = inv(1 + exp(u) .* tail(column_information(design, weight), p));
  for (i in 1 : pointwise * n) {
    log_lik[i] = log_inv_logit(outcome[i] ? linear[i] : -linear[i]);
  }
}
