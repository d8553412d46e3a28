#include regression/setup/data.stan
#include shared/column_groups.stan
