// There are no data. An error in the prior's functions stops the run here, with Stan's message.
vector[size(hyper)] h = of_group(hyper, 1);
real at_location = local_log_density(location(local_outline(h, constants)), h, constants);
