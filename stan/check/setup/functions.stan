// A prior's density beside what its outline and its resolution claim, for check_prior.
#include functions/prior_tools.stanfunctions
