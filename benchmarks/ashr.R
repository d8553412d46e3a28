# Usage: Rscript ashr.R FOLDER ROWS COLUMNS. Each column of FOLDER/in is a data set.
a <- commandArgs(trailingOnly = TRUE)
x <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
shrink <- function(v) ashr::get_pm(ashr::ash(v, median(abs(v)) / 0.6745, mixcompdist = "normal"))
invisible(shrink(rnorm(50)))
seconds <- system.time(means <- apply(x, 2, shrink))[["elapsed"]]
writeBin(c(seconds, means), file.path(a[1], "out"))
