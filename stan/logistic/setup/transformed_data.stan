real rate = (sum(outcome) + 0.5) / (n + 1);
vector[n] null_weight = rep_vector(rate * (1 - rate), n);
#include glm/transformed_data.stan
