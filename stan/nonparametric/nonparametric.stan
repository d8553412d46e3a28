// Normal means under a prior whose shape is learned: theta is 0, or else comes from a mixture of
// narrow bumps along the line and of normals about 0. It may be one-sided or have clusters.
functions {
  #include functions/student_noise.stanfunctions
  #include nonparametric/components.stanfunctions
}
data {
  int<lower=1> n;
  vector[n] x; // less the centre
  vector<lower=0>[n] se;
  vector<lower=1>[n] df; // Inf for normal noise
  vector<lower=0>[n] count; // how many times each value counts
  real<lower=0> null_count; // the prior's head start for 0, in values
  real<lower=0> unevenness; // the larger, the fewer components share the weight
  int<lower=0, upper=1> draw_theta;
}
transformed data {
  real typical_se = exp(dot_product(count, log(se)) / sum(count));
  int K = cols(components(x, typical_se, min(se)));
  matrix[2, K + 1] atom_and_components = append_col([0, 0]', components(x, typical_se, min(se)));
  matrix[n, K + 1] likelihood;
  for (i in 1 : n) {
    likelihood[i] = rep_row_vector(1, cols(student_noise(df[i])))
                    * exp(
                          log_joint(x[i], se[i], student_noise(df[i]), atom_and_components[1]',
                                    atom_and_components[2]'));
  }
}
parameters {
  real<lower=0, upper=1> inclusion;
  vector[K] preference;
}
transformed parameters {
  vector[K + 1] weight = append_row(1 - inclusion, inclusion * softmax(unevenness * preference));
}
model {
  inclusion ~ beta(1, null_count);
  preference ~ std_normal();
  target += dot_product(count, log(likelihood * weight));
}
generated quantities {
  vector[K + 1] location = atom_and_components[1]';
  vector[K + 1] width = atom_and_components[2]';
  vector[draw_theta * n] theta;
  for (i in 1 : draw_theta * n) {
    theta[i] = theta_rng(x[i], se[i], student_noise(df[i]), location, width, weight);
  }
}
