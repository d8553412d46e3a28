// hib_lpdf in a model of your own: which HIB(a, b, 1, 0) did these shrinkage weights come from?
functions {
  #include functions/hib.stanfunctions
}
data {
  int<lower=1> n;
  vector<lower=0, upper=1>[n] kappa;
}
parameters {
  real<lower=0> a;
  real<lower=0> b;
}
model {
  a ~ exponential(0.1);
  b ~ exponential(0.1);
  kappa ~ hib(a, b, 1, 0);
}
