// beta is integrated out, and so is sigma if it is learned.
vector[p] prior_sd = column_sds(local_scales_lp(w, gate, of_group(hyper, 1), constants, plan),
                                scale_of);
matrix[factor_side, factor_side] factor = ridge_factor(design, gram, prior_sd);
real misfit = ridge_misfit(factor, design, prior_sd, response);
for (i in 1 : factor_side) {
  target += -log(factor[i, i]);
}
target += -0.5
          * (learn_sigma ? sigma_df * log(misfit + prior_squares) : misfit / square(noise_scale));
