int moves = learn_center || learn_sigma;
real center_shift = learn_center ? center_se * shift[1] : 0;
real log_sigma = learn_sigma ? log_scale[1] / 4 : 0;
for (g in 1 : groups) {
  int from = table_end[g] + 1;
  int to = table_end[g + 1];
  vector[size(hyper)] h = of_group(hyper, g);
  target += table_log_likelihood(table, from, to, kernel[g], moves, center_shift, log_sigma, h,
              constants, grid);
}
