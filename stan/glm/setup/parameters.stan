vector[scales] w; // sets each local variance; close to standard normal
vector[gates] gate; // see gated()
vector[is_gaussian ? 0 : q + p] standard; // see scaled_coefficients()
array[is_student_t] real<lower=1> df;
array[is_student_t * learn_sigma] real log_noise; // log(sigma / sigma_guess)
// 1 / sqrt(phi), the coefficient of variation beyond Poisson's
array[is_negative_binomial] real<lower=0> extra_cv;
