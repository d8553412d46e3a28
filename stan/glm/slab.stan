real<lower=0> scale_cap; // bounds each lambda, which keeps beta finite under separation
