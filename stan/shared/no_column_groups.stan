int scales = p;
array[p] int scale_of = linspaced_int_array(p, 1, p);
