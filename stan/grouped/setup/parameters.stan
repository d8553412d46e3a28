#include regression/setup/parameters.stan
