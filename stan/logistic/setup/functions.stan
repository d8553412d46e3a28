// Logistic regression: logit P(outcome = 1) = U * unshrunk + X * beta, with beta under the prior.
#include glm/functions.stan
