// successes ~ Binomial(trials, inv_logit(offsets + U * unshrunk + X * beta)).
#include glm/functions.stan
