// The prior alone: its density, its mixture of normals, and draws from it.
#include functions/prior_tools.stanfunctions
#include functions/columns.stanfunctions
#include functions/local_law.stanfunctions
