# shellcheck shell=bash
# The steps that the demos share. Source this file after setup.sh.

bin=${root:?}/build/bin

# fill_once FOLDER COMMAND...: runs the command, whose last argument is added: a folder to fill.
# FOLDER appears only when it is whole, so an interrupted run leaves no half data set.
fill_once() {
  local folder=$1
  shift
  [[ -d $folder ]] && return 0
  rm -rf -- "$folder.partial"
  "$@" "$folder.partial"
  mv -- "$folder.partial" "$folder"
}

# train_and_sample CONFIG RUN PROMPTS [FLAG...]: from RUN/data to RUN/outputs. The flags go to
# generate. A second call resumes.
train_and_sample() {
  local config=$1 run=$2 prompts=$3
  shift 3
  say "Training the image tokenizer"
  "$bin/train_vae" --config "$config" --image_folder "$run/data" --output_dir "$run" --resume
  say "Training the transformer"
  "$bin/train_dalle" --config "$config" --image_text_folder "$run/data" \
    --vae_path "$run/vae.safetensors" --output_dir "$run" --resume
  say "Sampling"
  "$bin/generate" --config "$config" --dalle_path "$run/dalle.safetensors" --text "$prompts" \
    --outputs_dir "$run/outputs" "$@"
}
