#include glm/parameters.stan
real<lower=1> df;
array[learn_sigma] real log_noise; // log(sigma / sigma_guess)
