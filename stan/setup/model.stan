for (g in 1 : groups) {
  int from = table_end[g] + 1;
  int to = table_end[g + 1];
  target += table_log_likelihood(table[from : to], precision[from : to], height[from : to],
                                 kernel[from : to], shift, log_scale, to_vector(hyper[ : , g]),
                                 constants, grid);
}
