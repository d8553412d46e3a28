#include glm/model.stan
vector[n] linear = offsets + design * coefficients;
target += dot_product(won, linear) - dot_product(tried, log1p_exp(linear));
