int<lower=1> n;
array[n] real x;
real<lower=0> noise_scale; // sigma, or a rough guess if it is learned
int<lower=0, upper=1> learn_sigma; // under Jeffreys' prior
real origin; // the centre, or a guess near the mode if it is learned
int<lower=0, upper=1> learn_center; // under a flat prior
int<lower=0, upper=2> unequal; // 0: equal errors; 1: unequal; 2: unequal, with Student's t noise
array[unequal * n] real<lower=0> relative_se; // each error over sigma, and under 2 then each df
int<lower=0, upper=1> tabulated;
array[tabulated * n] real<lower=0> count; // how many times each value counts
int<lower=1> groups; // each has its own hyperparameters
array[groups > 1 ? n : 0] int<lower=1, upper=groups> group;
int<lower=0, upper=1> draw_theta; // 1: theta and log_lik; 0: the mixture that they come from
