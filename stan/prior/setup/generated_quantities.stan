array[probes] real log_density = local_log_densities(probe, of_group
                                   (hyper, 1), constants, fine_step,
                                   tail_margin(resolution) + 15);
array[samples] real u = local_rng(samples, of_group(hyper, 1), constants,
                                  fine_step / 4, tail_margin(resolution));
#include shared/mixture_outputs.stan
