// The family declares null_weight[n]: each row's Fisher information under the null model.
int groups = 1;
int gates = p * has_atom(constants);
matrix[n, q + p] design;
for (j in 1 : q + p) {
  for (i in 1 : n) {
    design[i, j] = j <= q ? U[i, j] : X[i, j - q];
  }
}
// A good fit and correlated columns leave about 0.3 of what the null model would give.
vector[q + p] information = 0.3 * column_information(design, null_weight);
array[4] real plan = scale_plan(max(tail(information, p)), p, scale_cap, resolution);
real log_visible = log_threshold(plan) + 4;
