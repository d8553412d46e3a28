int<lower=2> check_nodes;
real<lower=0> check_reach; // how far past the outline's bends the density is reported
