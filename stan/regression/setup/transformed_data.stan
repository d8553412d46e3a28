#include shared/no_column_groups.stan
#include regression/reduction.stan
