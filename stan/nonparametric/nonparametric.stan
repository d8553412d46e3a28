// Normal means under a prior whose shape is learned. Most of theta lies in a bulk, which at even
// odds is exactly 0 or is a normal about 0. The rest comes from a mixture of narrow bumps along the
// line and of normals about 0. It may be one-sided or have clusters.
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
  real<lower=0> null_count; // the prior's head start for the bulk, in values
  real<lower=0> unevenness; // the larger, the fewer components share the weight
  int<lower=0, upper=1> draw_theta;
}
transformed data {
  real typical_se = exp(dot_product(count, log(se)) / sum(count));
  // The bulk's possible sds. Without them, small effects that are all real would be taken for 0.
  int J = 6;
  vector[J] bulk_width = typical_se * [0, 0.5, 0.8, 1.3, 2, 3.2]';
  vector[J] log_bulk_chance = log(append_row(0.5, rep_vector(0.5 / (J - 1), J - 1)));
  int K = cols(components(x, typical_se, min(se)));
  vector[J + K] locations = append_row(zeros_vector(J), components(x, typical_se, min(se))[1]');
  vector[J + K] widths = append_row(bulk_width, components(x, typical_se, min(se))[2]');
  matrix[n, J + K] likelihood;
  for (i in 1 : n) {
    matrix[2, cols(student_noise(df[i]))] noise = student_noise(df[i]);
    likelihood[i] = ones_row_vector(cols(noise))
                    * exp(log_joint(x[i], se[i], noise, locations, widths));
  }
  matrix[n, J] in_bulk = likelihood[ : ,  : J];
  matrix[n, K] in_rest = likelihood[ : , J + 1 : ];
}
parameters {
  real<lower=0, upper=1> rest; // the share outside the bulk
  vector[K] preference;
}
model {
  rest ~ beta(1, null_count);
  preference ~ std_normal();
  vector[K] odds = rest / (1 - rest) * softmax(unevenness * preference);
  target += sum(count) * log1m(rest)
            + log_sum_exp(log_bulk_chance + log_likelihoods(in_bulk, in_rest * odds, count));
}
generated quantities {
  vector[J + K] weight;
  {
    vector[K] odds = rest / (1 - rest) * softmax(unevenness * preference);
    int bulk = categorical_logit_rng(
                 log_bulk_chance + log_likelihoods(in_bulk, in_rest * odds, count));
    weight = (1 - rest) * append_row(one_hot_vector(J, bulk), odds);
  }
  real inclusion = 1 - weight[1];
  vector[J + K] location = locations;
  vector[J + K] width = widths;
  vector[draw_theta * n] theta;
  for (i in 1 : draw_theta * n) {
    theta[i] = theta_rng(x[i], se[i], student_noise(df[i]), location, width, weight);
  }
}
