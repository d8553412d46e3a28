real sigma = noise_scale * exp(sum(log_scale));
real center = origin + noise_scale * sum(shift);
vector[draw_theta * n] theta;
vector[draw_theta * n] log_lik; // with theta integrated out
// Each group's mixture: the first and last nodes, a draw of u within the first column, the cap,
// the atom's mass, and then the log weight of each column.
array[draw_theta ? 0 : groups] vector[5 + columns] mixture;
for (g in 1 : groups) {
  vector[size(hyper)] h = to_vector(hyper[ : , g]);
  if (draw_theta) {
    array[value_end[g + 1] - value_end[g]] int members = by_group[value_end[g] + 1 : value_end[g + 1]];
    matrix[size(members), 2] drawn = means_rng((x[members] - center) / sigma, se[members], h,
                                               constants, grid);
    theta[members] = center + sigma * drawn[ : , 1];
    log_lik[members] = drawn[ : , 2] - log(sigma);
  } else {
    vector[8] sketch = local_outline(h, constants);
    mixture[g] = append_row([grid.1 * grid.3, grid.2 * grid.3,
                             first_column_rng(1, h, constants, sketch, grid)[1], sketch[7], sketch[8]]',
                            column_log_weights(h, constants, sketch, grid));
  }
}
