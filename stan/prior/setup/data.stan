int<lower=0> probes;
array[probes] real probe; // values of u = log(lambda^2) at which to report the density
int<lower=0> samples; // draws of u for each draw of the hyperparameters
int<lower=0, upper=1> as_mixture; // 1 reports the prior as a mixture of normals
real<lower=0> smallest; // the mixture is good for sizes of theta from this ...
real<lower=smallest> largest; // ... to this
// With probes, samples and as_mixture all 0, the run reports the check_* variables instead.
