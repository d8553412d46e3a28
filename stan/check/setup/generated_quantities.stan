array[check_nodes] real check_log_density; // at evenly spaced v
real check_start, check_end;
array[2] real check_rate, check_growth; // of the left and the right tail
real check_zero_probability;
real check_margin = tail_margin(resolution);
array[2] real check_log_normalizer; // as a fit finds it, and with a tenth of the step
{
  vector[size(hyper)] h = of_group(hyper, 1);
  vector[8] claimed = local_outline(h, constants);
  check_start = left_bend(claimed) - check_reach;
  check_end = right_bend(claimed) + check_reach;
  for (k in 1 : check_nodes) {
    check_log_density[k] = local_log_density(
                             check_start
                             + (check_end - check_start) * (k - 1) / (check_nodes - 1), h,
                             constants);
  }
  check_rate = {left_rate(claimed), right_rate(claimed)};
  check_growth = {left_growth(claimed), right_growth(claimed)};
  check_zero_probability = zero_probability(claimed);
  for (k in 1 : 2) {
    check_log_normalizer[k] = local_log_normalizer(h, constants, claimed,
                                trapezoid_step(prior_sharpness(resolution), 1e-3)
                                / (k == 1 ? 1 : 10), tail_margin(resolution));
  }
}
