// Counts with the mean m = exp(offsets + U * unshrunk + X * beta) and the variance m + m^2 / phi.
#include glm/functions.stan
