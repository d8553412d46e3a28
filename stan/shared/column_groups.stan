int<lower=1, upper=p> scales; // how many local scales there are; p if no columns share one
array[p] int<lower=1, upper=scales> scale_of; // the columns of a group have the same
