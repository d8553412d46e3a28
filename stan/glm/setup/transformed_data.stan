int is_gaussian = family == 1;
int is_student_t = family == 2;
int is_binomial = family == 3;
int is_poisson = family == 4;
int is_negative_binomial = family == 5;
int is_cox = family == 6;
int has_sigma = is_gaussian || is_student_t;
for (i in 1 : n) {
  if (is_inf(y[i]) || is_nan(y[i]) || (!has_sigma && y[i] < 0)) {
    reject("y must be finite, and counts and times at least 0; found y[", i, "] = ", y[i]);
  }
  if (!has_sigma && !is_cox && (y[i] != round(y[i]) || (is_binomial && y[i] > trials[i]))) {
    reject("y must hold counts, and successes at most `trials`; found y[", i, "] = ", y[i]);
  }
}
int groups = 1;
int gates = scales * has_atom(constants);
matrix[n, q + p] design = joined_columns(U, q, X);

// Gaussian coefficients are integrated out, from the regression with U projected out.
matrix[is_gaussian * min(n, q + p + 1), q + p + 1] R;
int reduced_rows = is_gaussian * (rows(R) - q);
matrix[reduced_rows, p] reduced_X;
vector[reduced_rows] reduced_y;
int gram_side = p <= reduced_rows ? p : 0;
matrix[gram_side, gram_side] gram;
if (is_gaussian) {
  R = triangular_factor(diag_pre_multiply(sqrt(weights), append_col(design, y - offsets)), q);
  reduced_X = block(R, q + 1, q + 1, reduced_rows, p);
  reduced_y = sub_col(R, q + 1, q + p + 1, reduced_rows);
  gram = ridge_gram(reduced_X);
}

vector[n] weighted_y = weights .* y;
vector[is_binomial * n] weighted_trials;
// Stan has a quick form for 0/1 outcomes that count once each.
int is_bernoulli = is_binomial && min(weights) == 1 && max(weights) == 1;
for (count in trials) {
  is_bernoulli = is_bernoulli && count == 1;
}
array[is_bernoulli * n] int outcome;
for (i in 1 : size(outcome)) {
  outcome[i] = y[i] > 0;
}
array[is_cox * n] int latest_first;

// About each row's Fisher information before anything is fitted. It only steers the sampler.
vector[n] null_weight = weights;
if (is_student_t) {
  null_weight = 2 * weights / square(sigma_guess);
} else if (is_binomial) {
  weighted_trials = weights .* to_vector(trials);
  real chance = (sum(weighted_y) + 0.5) / (sum(weighted_trials) + 1);
  null_weight = chance * (1 - chance) * weighted_trials;
} else if (is_poisson) {
  null_weight = weighted_y + 0.1 * mean(weighted_y);
} else if (is_negative_binomial) {
  null_weight = weights .* (y + 0.1 * mean(y)) ./ (1 + y / 2); // at phi = 2
} else if (is_cox) {
  latest_first = sort_indices_desc(y);
  null_weight = dot_product(weights, to_vector(event)) / sum(weights) * weights;
  if (!(max(null_weight) > 0)) {
    reject("every time is censored; Cox's model needs an event");
  }
}
// A good fit and correlated columns leave about 0.3 of what the null model would give.
vector[q + p] information = 0.3 * column_information(design, null_weight);
real most_information = is_gaussian ? max(columns_dot_self(reduced_X))
                        : max(tail(information, p)) * (is_student_t ? square(sigma_guess) : 1);
real lambda_cap = has_sigma ? positive_infinity() : scale_cap;
array[4] real plan = scale_plan(most_information, scales, lambda_cap, resolution);
real log_visible = log_threshold(plan) + 4;
// Where p passes n the outcome can always be fitted, and would let the scales grow without bound.
// So the prior is multiplied by exp(-variance_penalty * the sum of lambda^2).
real variance_penalty = 2 * p / (p + sum(weights)) / square(lambda_cap);
