int groups = 1;
int gates = p * has_atom(constants);
matrix[n, q + p] design = joined_columns(U, q, X);
matrix[min(n, q + p + 1), q + p + 1] R = triangular_factor(append_col(design, to_vector(y)), q);
// The regression with U projected out.
matrix[rows(R) - q, p] reduced_X = block(R, q + 1, q + 1, rows(R) - q, p);
vector[rows(R) - q] reduced_y = sub_col(R, q + 1, q + p + 1, rows(R) - q);
int gram_side = p <= rows(reduced_X) ? p : 0;
matrix[gram_side, gram_side] gram = ridge_gram(reduced_X);
real information = max(columns_dot_self(reduced_X));
array[4] real plan = scale_plan(information, p, positive_infinity(), resolution);
real log_visible = log_threshold(plan) + 4;
