// Counts have no noise level of their own.
real sigma = 1;
real sigma_guess = 1;
#include glm/transformed_data.stan
