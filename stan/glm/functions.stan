#include functions/prior_tools.stanfunctions
#include functions/local_scales.stanfunctions
#include functions/partial_centering.stanfunctions

/** The prior sd of each coefficient: first the unshrunk ones, then sigma times each lambda. */
vector prior_sds(data array[] real unshrunk_scale, real sigma, vector lambda) {
  int q = size(unshrunk_scale);
  vector[q + rows(lambda)] scale;
  for (j in 1 : rows(scale)) {
    scale[j] = j <= q ? unshrunk_scale[j] : sigma * lambda[j - q];
  }
  return scale;
}

/** kappa of each shrunk column, if each row has the Fisher information `weight`. */
vector fisher_shrinkage(vector lambda, matrix design, vector weight) {
  return inv(1 + square(lambda) .* tail(column_information(design, weight), rows(lambda)));
}

/** The precision with which each column is measured, if each row has the precision `weight`. */
vector column_information(matrix design, vector weight) {
  return square(design)' * weight;
}
