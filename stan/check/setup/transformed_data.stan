int groups = 1;
real log_visible = 2;
