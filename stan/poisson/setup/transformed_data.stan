vector[n] events = weights .* to_vector(counts);
vector[n] null_weight = events + 0.1 * mean(events);
#include glm/counts.stan
