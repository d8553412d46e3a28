#include glm/model.stan
vector[n] linear = offsets + design * coefficients;
target += dot_product(events, linear) - dot_product(weights, exp(linear));
