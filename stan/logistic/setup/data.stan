#include glm/data.stan
array[n] int<lower=0, upper=1> outcome;
