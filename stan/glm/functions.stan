#include functions/prior_tools.stanfunctions
#include functions/local_scales.stanfunctions
#include functions/partial_centering.stanfunctions

/** The prior sd of each coefficient: first the unshrunk ones, then those with log variances u. */
vector prior_sds(data array[] real unshrunk_scale, vector u) {
  int q = size(unshrunk_scale);
  vector[q + rows(u)] scale;
  for (j in 1 : rows(scale)) {
    scale[j] = j <= q ? unshrunk_scale[j] : exp(0.5 * u[j - q]);
  }
  return scale;
}

/** The precision with which each column is measured, if each row has the precision `weight`. */
vector column_information(matrix design, vector weight) {
  return square(design)' * weight;
}
