// y ~ StudentT(df, offsets + U * unshrunk + X * beta, sigma), with beta / sigma under the prior.
#include glm/functions.stan
