#include glm/parameters.stan
