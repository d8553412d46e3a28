real scale_cap = positive_infinity();
vector[n] null_weight = 2 * weights / square(sigma_guess);
#include glm/transformed_data.stan
