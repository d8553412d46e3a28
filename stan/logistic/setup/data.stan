#include glm/data.stan
#include glm/slab.stan
array[n] int<lower=0, upper=1> outcome;
