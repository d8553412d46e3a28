int<lower=1> n;
int<lower=1> p;
int<lower=0, upper=n - 1> q;
array[n, p] real X; // the shrunk predictors, on comparable scales
array[q > 0 ? n : 0, q] real U; // the columns with a flat prior, such as the intercept's ones
array[n] real y;
real<lower=q> observations; // n, unless the rows are weighted or a factor of the cross-products
int<lower=0, upper=1> learn_sigma;
real<lower=0> noise_scale; // sigma, or the scale of its prior
// sigma^2 ~ ScaledInvChiSquare(noise_df, noise_scale). 0 is Jeffreys' prior, and -2 is flat above
// the scale: p(sigma^2) = sigma^-(noise_df + 2) exp(-|noise_df| noise_scale^2 / (2 sigma^2)).
real<lower=q - observations> noise_df;
int<lower=0, upper=1> pointwise; // 1 writes log_lik
