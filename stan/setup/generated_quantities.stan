real sigma = noise_scale * (learn_sigma ? exp(log_scale[1] / 4) : 1);
real center = origin + (learn_center ? noise_scale * center_se * shift[1] : 0);
array[draw_theta * n] real theta;
array[draw_theta * n] real log_lik; // with theta integrated out
array[draw_theta ? 0 : groups] vector[5 + columns] mixture; // see mixture_rng()
for (g in 1 : groups) {
  vector[size(hyper)] h = of_group(hyper, g);
  if (draw_theta) {
    int from = value_end[g] + 1;
    int to = value_end[g + 1];
    array[to - from + 1] int members = by_group[from : to];
    array[size(members)] real standard;
    for (j in 1 : size(members)) {
      standard[j] = (x[members[j]] - center) / sigma;
    }
    array[2, size(members)] real drawn = means_rng(standard, se[members], h, constants, grid);
    for (j in 1 : size(members)) {
      theta[members[j]] = center + sigma * drawn[1, j];
      log_lik[members[j]] = drawn[2, j] - log(sigma);
    }
  } else {
    mixture[g] = mixture_rng(h, constants, grid);
  }
}
