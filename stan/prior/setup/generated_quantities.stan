array[probes] real log_density;
log_density = local_log_densities(probe, of_group(hyper, 1), constants, fine_step,
                fine_margin + 15);
array[samples] real u = local_rng(samples, of_group(hyper, 1), constants,
                                  fine_step / 4, fine_margin);
#include setup/mixture_outputs.stan
// The density beside what the outline and the resolution claim.
array[checks * check_nodes] real check_log_density; // at evenly spaced v ...
array[checks * 2] real check_ends; // ... between these
array[checks * 2] real check_rate, check_growth; // on the left and on the right
array[checks] real check_zero_probability, check_margin;
array[checks * 2] real check_log_normalizer; // as a fit finds it, and with a tenth of the step
if (checks) {
  vector[size(hyper)] h = of_group(hyper, 1);
  vector[8] claimed = local_outline(h, constants);
  check_ends = {left_bend(claimed) - check_reach, right_bend(claimed) + check_reach};
  for (k in 1 : check_nodes) {
    real v = check_ends[1] + (check_ends[2] - check_ends[1]) * (k - 1) / (check_nodes - 1);
    check_log_density[k] = local_log_density(v, h, constants);
  }
  check_rate = {left_rate(claimed), right_rate(claimed)};
  check_growth = {left_growth(claimed), right_growth(claimed)};
  check_zero_probability[1] = zero_probability(claimed);
  check_margin[1] = fine_margin;
  for (k in 1 : 2) {
    real check_step = trapezoid_step(prior_sharpness(resolution), 1e-3) / (k == 1 ? 1 : 10);
    check_log_normalizer[k] = local_log_normalizer(h, constants, claimed, check_step,
                                fine_margin);
  }
}
