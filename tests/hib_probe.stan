// Reports the shipped HIB functions at given points, and learns a and b from `observed`.
functions {
  #include functions/hib_model.stanfunctions
}
data {
  int cases;
  array[cases, 4] real given; // a, b, tau, s
  int kappas;
  array[kappas] real kappa;
  int nodes;
  array[nodes] real u;
  int scores;
  vector[scores] z;
  int values;
  vector[values] x, se;
  int weights;
  vector[weights] observed;
}
parameters {
  array[weights > 0] real<lower=0> a, b;
}
model {
  if (weights > 0) {
    observed ~ hib(a[1], b[1], 1, 0);
  }
}
generated quantities {
  array[cases, kappas] real of_kappa;
  array[cases, nodes] real of_u;
  array[cases] vector[scores] lambda;
  array[cases] real marginal;
  array[cases] vector[values] theta, mapped_theta;
  for (c in 1 : cases) {
    array[4] real g = given[c];
    lambda[c] = hib_scales(z, g[1], g[2], g[3], g[4]);
    if (values > 0) {
      vector[values] mu = rep_vector(1, values);
      marginal[c] = hib_normal_lpdf(x | mu, se, 2, g[1], g[2], g[3], g[4]);
      theta[c] = hib_theta_rng(x, mu, se, 2, g[1], g[2], g[3], g[4]);
      mapped_theta[c] = hib_theta(to_vector(normal_rng(mu - 1, 1)),
                                  to_vector(normal_rng(mu - 1, 1)), x, mu, se, 2, g[1], g[2], g[3],
                                  g[4]);
    }
    for (k in 1 : kappas) {
      of_kappa[c, k] = hib_lpdf(kappa[k] | g[1], g[2], g[3], g[4]);
    }
    for (k in 1 : nodes) {
      of_u[c, k] = hib_log_variance_lpdf(rep_vector(u[k], 1) | g[1], g[2], g[3], g[4]);
    }
  }
}
