real sigma = noise_scale * (learn_sigma ? exp(log_scale[1] / 4) : 1);
real center = origin + (learn_center ? noise_scale * center_se * shift[1] : 0);
array[draw_theta * n] real theta;
array[draw_theta * n] real log_lik; // with theta integrated out
for (g in 1 : draw_theta * groups) {
  array[value_end[g + 1] - value_end[g]] int members = by_group[value_end[g] + 1 : value_end[g
                                                                  + 1]];
  array[size(members)] real standard;
  for (j in 1 : size(members)) {
    standard[j] = (x[members[j]] - center) / sigma;
  }
  array[2, size(members)] real drawn = means_rng(standard, se[members], of_group
                                                 (hyper, g), constants, grid);
  for (j in 1 : size(members)) {
    theta[members[j]] = center + sigma * drawn[1, j];
    log_lik[members[j]] = drawn[2, j] - log(sigma);
  }
}
#include shared/mixture_outputs.stan
