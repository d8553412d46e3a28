#include shared/column_groups.stan
vector[n] offsets; // added to the linear predictor
vector<lower=0>[n] weights; // how many times each row counts
