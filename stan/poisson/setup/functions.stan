// counts ~ Poisson(exp(offsets + U * unshrunk + X * beta)).
#include glm/functions.stan
