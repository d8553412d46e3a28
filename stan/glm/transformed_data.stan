// The family declares null_weight[n], about each row's Fisher information, and sigma_guess.
int groups = 1;
int gates = scales * has_atom(constants);
matrix[n, q + p] design;
for (j in 1 : q + p) {
  for (i in 1 : n) {
    design[i, j] = j <= q ? U[i, j] : X[i, j - q];
  }
}
// A good fit and correlated columns leave about 0.3 of what the null model would give.
vector[q + p] information = 0.3 * column_information(design, null_weight);
array[4] real plan = scale_plan(square(sigma_guess) * max(tail(information, p)), scales,
                                scale_cap, resolution);
real log_visible = log_threshold(plan) + 4;
// Where p passes n the outcome can always be fitted, and would let the scales grow without bound.
// So the prior is multiplied by exp(-restraint * the sum of lambda^2).
real restraint = 2 * p / (p + sum(weights)) / square(scale_cap);
