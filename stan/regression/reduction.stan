// Projects U out of the data, and declares what is left: design, gram and response.
int groups = 1;
int gates = scales * has_atom(constants);
matrix[n, q + p + 1] all_columns;
for (i in 1 : n) {
  for (j in 1 : q + p + 1) {
    all_columns[i, j] = j <= q ? U[i, j] : j <= q + p ? X[i, j - q] : y[i];
  }
}
// The rows of R after the first q are the regression with U projected out, in at most p + 1 rows.
matrix[min(n, q + p + 1), q + p + 1] R = qr_thin_R(all_columns);
for (k in 1 : q) {
  if (square(R[k, k]) <= 1e-28 * dot_self(col(R, k))) {
    reject("the columns of U must be linearly independent, and column ", k, " is not");
  }
}
matrix[rows(R) - q, p] design = block(R, q + 1, q + 1, rows(R) - q, p);
vector[rows(design)] response = sub_col(R, q + 1, q + p + 1, rows(design));
int tall_side = p <= rows(design) ? p : 0;
matrix[tall_side, tall_side] gram;
if (tall_side > 0) {
  gram = crossprod(design);
}
int factor_side = tall_side > 0 ? p : rows(design);
// Given the local scales, a learned sigma^2 is (misfit + prior_squares) / ChiSquare(sigma_df).
real sigma_df = observations - q + noise_df;
real prior_squares = abs(noise_df) * square(noise_scale);
array[4] real plan = scale_plan(max(columns_dot_self(design)), scales,
                                positive_infinity(), resolution);
real log_visible = log_threshold(plan) + 4;
