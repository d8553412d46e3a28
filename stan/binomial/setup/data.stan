#include glm/data.stan
#include glm/slab.stan
#include glm/rows.stan
array[n] int<lower=0> trials;
array[n] int<lower=0, upper=trials> successes;
