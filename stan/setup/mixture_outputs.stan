// Each group's prior as a mixture of normals. The setup declares `mixtures` and `grid`.
matrix[component_count(grid), mixtures] mixture_log_weight; // leaving out the atom
array[mixtures] real mixture_zero; // the atom's probability
array[mixtures] real mixture_log_cap; // see capped()
array[mixtures] real mixture_smallest; // a draw of u from within the first component
real mixture_first_node = window_start(grid) * grid_step(grid); // the components' latent v ...
real mixture_last_node = window_end(grid) * grid_step(grid); // ... are evenly spaced
for (g in 1 : mixtures) {
  vector[size(hyper)] h = of_group(hyper, g);
  vector[8] group_outline = local_outline(h, constants);
  mixture_log_weight[ : , g] = component_log_weights(h, constants, group_outline, grid);
  mixture_zero[g] = zero_probability(group_outline);
  mixture_log_cap[g] = log_cap(group_outline);
  mixture_smallest[g] = first_component_rng(1, h, constants, group_outline, grid)[1];
}
