#include glm/data.stan
#include glm/slab.stan
#include glm/rows.stan
array[n] int<lower=0> overdispersed;
