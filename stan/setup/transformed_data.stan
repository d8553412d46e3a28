array[n] real z, se, counted;
array[n] real noise_df = unequal == 2 ? relative_se[n + 1 : ] : rep_array(positive_infinity(), n);
array[n] int member_of;
real largest = 0;
real clearest = 2;
real information = 0;
real summed_log_se = 0;
// Group g has the sorted values after value_end[g], and the table's rows after table_end[g].
array[groups + 1] int value_end = rep_array(0, groups + 1);
array[groups + 1] int table_end = value_end;
for (i in 1 : n) {
  z[i] = (x[i] - origin) / noise_scale;
  se[i] = unequal ? relative_se[i] : 1;
  counted[i] = tabulated ? count[i] : 1;
  member_of[i] = groups > 1 ? group[i] : 1;
  if (!(abs(z[i]) <= 1e30 && se[i] > 0 && counted[i] > 0)) {
    reject("x must be within 1e30 noise units of the origin, and noise_scale, relative_se and ",
           "count positive; found x[", i, "] at ", z[i], " noise units");
  }
  if (noise_df[i] < 1) {
    reject("each df must be at least 1; found ", noise_df[i]);
  }
  // With the centre known only the size matters, which halves the table.
  z[i] = learn_center ? z[i] : abs(z[i]);
  largest = fmax(largest, fmax(abs(z[i]), se[i]));
  clearest = fmax(clearest, abs(z[i]) / se[i]);
  information += counted[i] / square(se[i]);
  summed_log_se += counted[i] * log(se[i]);
  value_end[member_of[i] + 1] += 1;
}
// The log variance from which a signal stands clear of the noise.
real log_visible = 2 + 2 * summed_log_se / sum(counted);
real center_se = inv_sqrt(information);
array[draw_theta * n] int by_group;
if (draw_theta) {
  by_group = sort_indices_asc(member_of);
}

// A learned sigma can fall far below its guess, which needs finer panels and a wider grid.
array[n, 5] real table = compress(z, se, noise_df, counted, member_of, learn_sigma ? 0.25 : 1);
array[n] real table_z = table[ : , 1];
array[n] real table_se = table[ : , 2];
array[n] real table_count = table[ : , 3];
array[n] real table_df = table[ : , 5];
for (table_group in table[ : , 4]) {
  table_end[to_int(table_group) + 1] += table_group > 0;
}
array[4] int grid;
grid = fit_grid(resolution, sum(counted), largest, clearest, min(se), learn_sigma ? 10 : 0);
int mixtures = draw_theta ? 0 : groups;
int tallest = max(table_end);
array[groups] matrix[tallest, component_count(grid)] kernel;
for (g in 1 : groups) {
  if (value_end[g + 1] == 0) {
    reject("every group needs a value; found none in group ", g);
  }
  value_end[g + 1] += value_end[g];
  table_end[g + 1] += table_end[g];
  int from = table_end[g] + 1;
  int to = table_end[g + 1];
  kernel[g] = rep_matrix(0, tallest, component_count(grid));
  kernel[g, 1 : to - from + 1] = noise_kernel(table_z[from : to], table_se[from : to],
                                              table_df[from : to], grid, 0.0, 0.0,
                                              positive_infinity(), 1);
}
