# Usage: Rscript ashr.R FOLDER ROWS COLUMNS JOB [DF]. FOLDER/in holds a matrix.
# For the jobs "normal" and "halfuniform" each column is a data set, and its means are written.
# For "study" the columns are estimates and standard errors, and each row's lfsr is written.
a <- commandArgs(trailingOnly = TRUE)
x <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
shrink <- function(v) ashr::get_pm(ashr::ash(v, median(abs(v)) / 0.6745, mixcompdist = a[4]))
study <- function() {
  df <- if (length(a) > 4) as.numeric(a[5])
  ashr::get_lfsr(ashr::ash(x[, 1], x[, 2], df = df, mode = "estimate"))
}
invisible(ashr::ash(rnorm(50), 1))
seconds <- system.time(found <- if (a[4] == "study") study() else apply(x, 2, shrink))[["elapsed"]]
writeBin(c(seconds, found), file.path(a[1], "out"))
