int<lower=1> n;
int<lower=1> p;
int<lower=0> q;
array[n, p] real X; // the shrunk predictors, centred and on comparable scales
array[q > 0 ? n : 0, q] real U; // the other columns, such as the intercept's ones
array[q] real<lower=0> unshrunk_scale; // the sds of their normal priors
int<lower=0, upper=1> pointwise; // 1 writes log_lik
