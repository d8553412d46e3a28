vector[q] unshrunk;
vector[p] beta;
vector[p] kappa; // 1 / (1 + lambda^2 * the column's information in this draw)
real kappa_at_zero = null_shrinkage(of_group(hyper, 1), constants, plan);
array[pointwise * n] real log_lik;
