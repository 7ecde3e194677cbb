#!/usr/bin/env bash
# Trains both models and a CLIP on the emoji, and keeps the best samples of some prompts.
# Usage: scripts/emoji.sh [FOLDER]    (default: runs/emoji; a second run resumes)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/pipeline.sh"
run=${1:-$root/runs/emoji}
config=$root/configs/emoji.yaml

"$root/scripts/build.sh"
install_packages "fonts-noto-color-emoji: the pictures" "unicode-cldr-core: their names" \
  "python3-pil: draws them"
SECONDS=0

fill_once "$run/data" /usr/bin/python3 "$root/scripts/draw_emoji.py"
say "Training the CLIP"
"$bin/dalle" train_clip --config "$config" --image_text_folder "$run/data" --output_dir "$run" \
  --resume
prompts="grinning face|red heart|woman farmer: dark skin tone|man astronaut: light skin tone"
prompts+="|thumbs up: medium skin tone|flag: France|green square|cat face"
train_and_sample "$config" "$run" "$prompts" --clip "$run/clip.safetensors" --keep 6

"$bin/dalle" grid --outputs_dir "$run/outputs" --output "$run/grid.png" --columns 2
say "Wrote $run/grid.png, $SECONDS seconds after the build"
