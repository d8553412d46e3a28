// Logistic regression: logit P(outcome = 1) = U * unshrunk + X * beta, with beta under the prior.
#include functions/prior_tools.stanfunctions
#include functions/local_scales.stanfunctions
#include functions/partial_centering.stanfunctions
