int groups = 1;
int gates = p * has_atom(constants);
real rate = (sum(outcome) + 0.5) / (n + 1);
matrix[n, q + p] design;
array[q + p] real information = rep_array(0.0, q + p);
for (j in 1 : q + p) {
  for (i in 1 : n) {
    design[i, j] = j <= q ? U[i, j] : X[i, j - q];
    // A good fit and correlated columns leave about 0.3 of what the null model would give.
    information[j] += 0.3 * rate * (1 - rate) * square(design[i, j]);
  }
}
array[3] real plan = scale_plan(max(information[q + 1 : ]), p, resolution);
real log_visible = plan[1] + 4;
real log_cap = 2 * log(scale_cap);
