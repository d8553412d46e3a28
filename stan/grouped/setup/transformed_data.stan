#include regression/reduction.stan
