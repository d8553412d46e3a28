# Usage: Rscript glmnet.R FOLDER ROWS COLUMNS FAMILY ALPHA TRIALS.
# The last columns are y and the fold.
# It writes each row's linear predictor from the other folds, at the cross-validated penalty.
# Rows of fold 0 are never held out.
a <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(file.path(a[1], "in"), "double", prod(as.numeric(a[2:3]))), as.numeric(a[2]))
X <- table[, seq_len(ncol(table) - 2)]
y <- table[, ncol(table) - 1, drop = FALSE]
if (a[4] == "binomial") y <- cbind(as.numeric(a[6]) - y, y)
fold <- table[, ncol(table)]
set.seed(1)
linear <- numeric(nrow(X))
for (k in setdiff(fold, 0)) {
  fit <- suppressWarnings(
    glmnet::cv.glmnet(X[fold != k, ], y[fold != k, ], family = a[4], alpha = as.numeric(a[5]))
  )
  linear[fold == k] <- predict(fit, X[fold == k, ], s = "lambda.min")
}
writeBin(linear, file.path(a[1], "out"))
