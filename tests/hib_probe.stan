// Reports the shipped HIB functions at given points.
functions {
  #include functions/hib.stanfunctions
}
data {
  int cases;
  array[cases, 4] real given; // a, b, tau, s
  int kappas;
  array[kappas] real kappa;
  int nodes;
  array[nodes] real u;
}
generated quantities {
  array[cases, kappas] real of_kappa;
  array[cases, nodes] real of_u;
  for (c in 1 : cases) {
    array[4] real g = given[c];
    for (k in 1 : kappas) {
      of_kappa[c, k] = hib_lpdf(kappa[k] | g[1], g[2], g[3], g[4]);
    }
    for (k in 1 : nodes) {
      of_u[c, k] = hib_log_variance_lpdf(rep_vector(u[k], 1) | g[1], g[2], g[3], g[4]);
    }
  }
}
