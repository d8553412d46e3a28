// Linear regression: y ~ N(U * unshrunk + X * beta, sigma^2), with beta / sigma under the prior.
#include functions/prior_tools.stanfunctions
#include functions/local_scales.stanfunctions
#include functions/gaussian.stanfunctions
