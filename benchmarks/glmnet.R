# Usage: Rscript glmnet.R FOLDER ROWS COLUMNS FAMILY ALPHA TRIALS OUTPUT.
# The last columns are y and the fold.
# For the family "cox", the first column is the event. OUTPUT is "linear" for each row's linear
# predictor from the other folds, at the cross-validated penalty; "beta" for each fold's
# coefficients; or "seconds". Rows of fold 0 are never held out.
a <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
X <- table[, seq_len(ncol(table) - 2)]
y <- table[, ncol(table) - 1, drop = FALSE]
if (a[4] == "binomial") y <- cbind(as.numeric(a[6]) - y, y)
if (a[4] == "cox") {
  y <- survival::Surv(y, X[, 1])
  X <- X[, -1]
}
fold <- table[, ncol(table)]
invisible(loadNamespace("glmnet"))
set.seed(1)
# Further down its path a Cox fit of few events diverges, and cross-validation then picks it.
path <- if (a[4] == "cox") list(lambda.min.ratio = 0.1)
found <- list(linear = numeric(nrow(X)))
for (k in sort(setdiff(fold, 0))) {
  found$seconds <- system.time(fit <- suppressWarnings(
    do.call(glmnet::cv.glmnet, c(
      list(X[fold != k, ], y[fold != k, ], family = a[4], alpha = as.numeric(a[5])), path
    ))
  ))[["elapsed"]]
  found$linear[fold == k] <- predict(fit, X[fold == k, , drop = FALSE], s = "lambda.min")
  found$beta <- c(found$beta, as.numeric(coef(fit, s = "lambda.min")))
}
writeBin(found[[a[7]]], file.path(a[1], "out"))
