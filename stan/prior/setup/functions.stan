// The prior alone: its density, its mixture of normals, draws from it, and a check of its outline.
#include functions/prior_tools.stanfunctions
#include functions/components.stanfunctions
#include functions/local_law.stanfunctions
