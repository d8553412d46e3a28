# Usage: Rscript susieR.R FOLDER ROWS COLUMNS TRAITS. The last columns are traits, and a trait's
# missing values are held out. For each it writes every column's credible set, and the predictions.
a <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
p <- ncol(table) - as.numeric(a[4])
X <- table[, seq_len(p)]
found <- apply(table[, -seq_len(p), drop = FALSE], 2, function(y) {
  fit <- suppressMessages(susieR::susie(X[!is.na(y), ], y[!is.na(y)]))
  set <- numeric(p)
  for (k in seq_along(fit$sets$cs)) set[fit$sets$cs[[k]]] <- k
  c(set, predict(fit, X))
})
writeBin(c(found), file.path(a[1], "out"))
