#include shared/no_column_groups.stan
vector[n] offsets = rep_vector(0, n);
vector[n] weights = rep_vector(1, n);
real rate = (sum(outcome) + 0.5) / (n + 1);
vector[n] null_weight = rep_vector(rate * (1 - rate), n);
#include glm/counts.stan
