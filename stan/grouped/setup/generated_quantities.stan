#include regression/setup/generated_quantities.stan
