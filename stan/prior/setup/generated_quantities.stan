array[probes] real log_density;
array[samples] real u;
array[as_mixture] vector[5 + grid[2] - grid[1] + 1] mixture; // see mixture_rng()
{
  vector[size(hyper)] h = of_group(hyper, 1);
  log_density = local_log_densities(probe, h, constants, fine_step, tail_margin(resolution) + 15);
  u = local_rng(samples, h, constants, fine_step / 4, tail_margin(resolution));
  if (as_mixture) {
    mixture[1] = mixture_rng(h, constants, grid);
  }
}
