#include glm/data.stan
#include glm/rows.stan
vector[n] y;
int<lower=0, upper=1> learn_sigma;
real<lower=0> noise_scale; // sigma, or the scale of its prior
real<lower=q - sum(weights)> noise_df; // the prior is that of linear regression
real<lower=0> sigma_guess; // only steers the sampler
