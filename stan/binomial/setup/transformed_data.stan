vector[n] won = weights .* to_vector(successes);
vector[n] tried = weights .* to_vector(trials);
real rate = (sum(won) + 0.5) / (sum(tried) + 1);
vector[n] null_weight = rate * (1 - rate) * tried;
#include glm/counts.stan
