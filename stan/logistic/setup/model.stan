#include glm/model.stan
target += bernoulli_logit_glm_lpmf(outcome | design, 0.0, coefficients);
