// Linear regression in which the columns of a group share one local scale.
#include regression/setup/functions.stan
