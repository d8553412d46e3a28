int groups = 1;
int gates = p * has_atom(constants);
// The rows of R after the first q are the regression with U projected out, in at most p + 1 rows.
array[min(n, q + p + 1), q + p + 1] real R = triangular_factor(U, X, y, q, p);
matrix[size(R) - q, p] design;
vector[size(R) - q] response;
array[p] real squares = rep_array(0.0, p);
for (i in 1 : size(R) - q) {
  response[i] = R[q + i, q + p + 1];
  for (j in 1 : p) {
    design[i, j] = R[q + i, q + j];
    squares[j] += square(design[i, j]);
  }
}
for (k in 1 : q) {
  if (R[k, k] == 0) {
    reject("the columns of U must be linearly independent, and column ", k, " is not");
  }
}
matrix[p <= rows(design) ? p : 0, p <= rows(design) ? p : 0] gram = gram_if_tall(design);
array[4] real noise = {learn_sigma, observations - q, noise_df, noise_scale};
array[3] real plan = scale_plan(max(squares), p, resolution);
real log_visible = plan[1] + 4;
{
  // Once glibc has freed one large block it keeps smaller ones, which otherwise go back to the
  // system after every gradient and double its cost.
  vector[to_int(fmin(4e6, 8.0 * p * rows(design)))] large_block;
}
