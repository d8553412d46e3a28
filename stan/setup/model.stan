for (g in 1 : groups) {
  int from = table_end[g] + 1;
  int to = table_end[g + 1];
  real center_shift = learn_center ? center_se * shift[1] : 0;
  real log_sigma = learn_sigma ? log_scale[1] / 4 : 0;
  target += marginal_log_likelihood(table_z[from : to], table_se[from : to], table_df[from : to],
              table_count[from : to], kernel[g], learn_center || learn_sigma, center_shift,
              log_sigma, of_group(hyper, g), constants, grid);
}
