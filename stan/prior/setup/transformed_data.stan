int groups = 1;
int mixtures = as_mixture;
real log_visible = 2;
// Resolved as for a billion values, which is to better than 1e-6.
array[4] int grid = fit_grid(resolution, 1e9, largest, largest, smallest, 6);
real fine_step = trapezoid_step(prior_sharpness(resolution) + 0.5, 1e-9);
real fine_margin = tail_margin(resolution);
int checks = probes + samples + as_mixture == 0;
// The check reports the density at this many nodes, out to this far past the outline's bends.
int check_nodes = 8001;
real check_reach = 40;
