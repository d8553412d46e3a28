// Normal means: x[i] ~ N(theta[i], (sigma * se[i])^2), with each theta[i] - center under the prior.
#include functions/prior_tools.stanfunctions
#include functions/components.stanfunctions
#include functions/compress.stanfunctions
#include functions/student_noise.stanfunctions
#include functions/marginal.stanfunctions
