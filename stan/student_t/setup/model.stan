real sigma = learn_sigma ? sigma_guess * exp(log_noise[1]) : noise_scale;
#include glm/model.stan
vector[n] linear = offsets + design * coefficients;
target += gamma_lpdf(df - 1 | 2, 0.1);
target += -noise_df * log(sigma) - 0.5 * abs(noise_df) * square(noise_scale / sigma);
vector[n] scores = (y - linear) / sigma;
target += sum(weights) * (-lbeta(df / 2, 0.5) - 0.5 * log(df) - log(sigma))
          - (df + 1) / 2 * dot_product(weights, log1p(square(scores) / df));
