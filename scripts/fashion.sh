#!/usr/bin/env bash
# Trains both models on Fashion-MNIST, and samples each kind of clothing.
# Usage: scripts/fashion.sh [FOLDER]    (default: runs/fashion; a second run resumes)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/pipeline.sh"
run=${1:-$root/runs/fashion}

"$root/scripts/build.sh"
install_packages "dataset-fashion-mnist: the pictures" "python3-pil: writes them as PNG files"
SECONDS=0

fill_once "$run/data" /usr/bin/python3 "$root/scripts/fashion_mnist.py" --count 20000
# The first hundred pictures show every kind.
prompts=$(sort -u -- "$run"/data/000*.txt | paste -sd '|')
train_and_sample "$root/configs/fashion.yaml" "$run" "$prompts"

"$bin/dalle" grid --outputs_dir "$run/outputs" --output "$run/grid.png" --columns 2
say "Wrote $run/grid.png, $SECONDS seconds after the build"
