// lambda^2 ~ Gamma(shape, shape), with whatever outline and resolution the data claim.
functions {
  #include setup/functions.stan
  real local_log_density(real u, vector h, data vector constants) {
    return gamma_log_kernel(u, constants[to_int(constants[5])], constants[1]);
  }
  vector local_outline(vector h, data vector constants) {
    return with_light_right(outline(constants[4], constants[2], 1), constants[3]);
  }
}
data {
  #include setup/data.stan
  real shape, rate, growth, shifted, sharpness, index;
}
transformed data {
  vector[5] constants = [shape, rate, growth, shifted, index]';
  vector[3] resolution = light_tail_resolution(sharpness, 1, 1);
  #include setup/transformed_data.stan
}
parameters {
  #include setup/parameters.stan
}
transformed parameters {
  array[0] vector[groups] hyper;
}
model {
  #include setup/model.stan
}
generated quantities {
  #include setup/generated_quantities.stan
}
