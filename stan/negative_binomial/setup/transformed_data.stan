vector[n] counts = to_vector(overdispersed);
vector[n] null_weight = weights .* (counts + 0.1 * mean(counts)) ./ (1 + counts / 2); // at phi = 2
#include glm/counts.stan
