vector[n] z = (x - origin) / noise_scale;
vector[n] se = unequal ? relative_se : ones_vector(n);
vector[n] times = tabulated ? count : ones_vector(n);
array[n] int member_of = groups > 1 ? group : ones_int_array(n);
if (is_nan(sum(z)) || max(abs(z)) > 1e30 || min(se) == 0 || min(times) == 0) {
  reject("x must be finite and within 1e30 noise units of the origin, and noise_scale, ",
         "relative_se and count positive; found a largest x of ", max(abs(z)), " noise units");
}

// A learned sigma can fall far below its guess, which needs finer panels and a wider grid.
matrix[n, 4] padded = compress(learn_center ? z : abs(z), se, times, member_of,
                               learn_sigma ? 0.25 : 1);
tuple(int, int, real, real) grid = fit_grid(resolution, sum(times), fmax(max(abs(z)), max(se)),
                                            min(se), learn_sigma ? 10 : 0);
int columns = grid.2 - grid.1 + 1;

// Group g has the table's rows from table_end[g] + 1 to table_end[g + 1].
array[groups + 1] int table_end = zeros_int_array(groups + 1);
array[groups + 1] int value_end = zeros_int_array(groups + 1);
array[draw_theta * n] int by_group;
if (draw_theta) {
  by_group = sort_indices_asc(member_of);
}
for (i in 1 : n) {
  value_end[member_of[i] + 1] += 1;
  if (padded[i, 4] > 0) {
    table_end[to_int(padded[i, 4]) + 1] += 1;
  }
}
if (min(value_end[2 : ]) == 0) {
  reject("every group needs a value; found group sizes ", value_end[2 : ]);
}
table_end = cumulative_sum(table_end);
value_end = cumulative_sum(value_end);

int table_rows = table_end[groups + 1];
matrix[table_rows, 4] table = padded[ : table_rows];
matrix[table_rows, columns] precision = inv(rep_matrix(square(table[ : , 2]), columns)
                                            + rep_matrix(column_variances(grid, positive_infinity())',
                                                         table_rows));
matrix[table_rows, columns] height = sqrt(precision);
matrix[table_rows, columns] kernel = normal_kernel(table[ : , 1], precision, height);
real center_se = inv_sqrt(sum(times ./ square(se)));
