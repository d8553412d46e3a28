#include regression/setup/model.stan
