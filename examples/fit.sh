#!/bin/sh
# Fit one prior in one setup with bare CmdStan, in the current folder, and print a summary.
# Usage: CMDSTAN=/path/to/cmdstan fit.sh PRIOR means|regression|glm DATA.json
set -eu
stan=$(cd "$(dirname "$0")/../stan" && pwd)
case $2 in
  means) include=$stan ;;
  *) include=$stan/$2,$stan ;;
esac

# A copy under the setup's name, so that make never mistakes one setup's executable for another's.
model=$PWD/$1_$2
cp -p "$stan/$1.stan" "$model.stan"
make -C "$CMDSTAN" STANCFLAGS="--include-paths=$include" \
  CXXFLAGS_OPTIM=-DSTAN_NO_RANGE_CHECKS PRECOMPILED_HEADERS=false "$model" >&2

"$model" sample num_chains=4 num_warmup=250 adapt delta=0.95 \
  data file="$3" init=0.5 random seed=1 output file="$model.csv" >&2
"$CMDSTAN/bin/stansummary" "$model"_[1-4].csv
