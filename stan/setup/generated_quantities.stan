real sigma = noise_scale * (learn_sigma ? exp(log_scale[1] / 4) : 1);
real center = origin + (learn_center ? noise_scale * center_se * shift[1] : 0);
array[draw_theta * n] real theta;
array[draw_theta * n] real log_lik; // with theta integrated out
for (g in 1 : draw_theta * groups) {
  int from = value_end[g] + 1;
  int to = value_end[g + 1];
  array[to - from + 1] int members = by_group[from : to];
  array[size(members)] real standard;
  for (j in 1 : size(members)) {
    standard[j] = (x[members[j]] - center) / sigma;
  }
  vector[size(hyper)] own = of_group(hyper, g);
  array[2, size(members)] real drawn;
  if (unequal == 2) {
    drawn = student_means_rng(standard, se[members], noise_df[members], own, constants, grid);
  } else {
    drawn = means_rng(standard, se[members], own, constants, grid);
  }
  for (j in 1 : size(members)) {
    theta[members[j]] = center + sigma * drawn[1, j];
    log_lik[members[j]] = drawn[2, j] - log(sigma);
  }
}
#include setup/mixture_outputs.stan
