#!/usr/bin/env bash
# Trains both models on Debian's clip art, and samples a few prompts.
# Usage: scripts/clipart.sh [FOLDER]    (default: runs/clipart; a second run resumes)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/pipeline.sh"
run=${1:-$root/runs/clipart}

"$root/scripts/build.sh"
install_packages "openclipart-png: the pictures" "python3-pil: scales them down"
SECONDS=0

fill_once "$run/splits" /usr/bin/python3 "$root/scripts/clipart.py"
ln -sfn splits/train "$run/data"
prompts="recreation games cards|signs and symbols flags europe|shapes stars|food fruit apple"
prompts+="|computer icons folder|people smilies|shapes arrows|transportation roadsigns"
train_and_sample "$root/configs/clipart.yaml" "$run" "$prompts" --num_images 6

"$bin/dalle" grid --outputs_dir "$run/outputs" --output "$run/grid.png" --columns 2
say "Wrote $run/grid.png, $SECONDS seconds after the build"
