int<lower=1> n;
int<lower=1> p;
int<lower=0> q;
array[n, p] real X; // the shrunk predictors, centred and on comparable scales
array[q > 0 ? n : 0, q] real U; // the other columns, such as the intercept's ones
array[q] real<lower=0> unshrunk_scale; // the sds of their normal priors; family 1 has flat ones
int<lower=0, upper=1> pointwise; // 1 writes log_lik, which Cox's model does not have
int<lower=1, upper=p> scales; // how many local scales there are; p if no columns share one
array[p] int<lower=1, upper=scales> scale_of; // the columns of a group have the same
vector[n] offsets; // added to the linear predictor
vector<lower=0>[n] weights; // how many times each row counts
// 1: Gaussian; 2: Student's t; 3: binomial; 4: Poisson; 5: negative binomial; 6: Cox
int<lower=1, upper=6> family;
vector[n] y; // the outcome, the successes, the count or the time
array[family == 3 ? n : 0] int<lower=0> trials;
array[family == 6 ? n : 0] int<lower=0, upper=1> event; // 0 if the time is censored
real<lower=0> observations; // sum(weights), unless Gaussian rows are a factor of cross-products
// For families 3 to 6.
real<lower=0> scale_cap; // bounds each lambda, which keeps beta finite under separation
// For families 1 and 2. The first three are as in the setup `regression`.
int<lower=0, upper=1> learn_sigma;
real<lower=0> noise_scale;
real<lower=(family <= 2 ? q - observations : negative_infinity())> noise_df;
real<lower=0> sigma_guess; // only steers the sampler
