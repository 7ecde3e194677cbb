#!/usr/bin/env bash
# Checks the CUDA path on a host that has nvcc, CMake and PyTorch 2.11, and needs no network.
#   scripts/gpu_check.sh --prepare     on Debian or Ubuntu: packs the rest into gpu-bundle.tar.gz
#   scripts/gpu_check.sh [FOLDER]      on the GPU host; the logs go to FOLDER (build-gpu/logs)
#   scripts/gpu_check.sh --checks [FOLDER]    only the checks; --speed is only the benchmarks
#   scripts/gpu_check.sh --rehearse    the same on the CPU, less the steps that need a GPU
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/toolchain.sh"
source "$root/scripts/lib/bundle.sh"

bundle=$root/gpu-bundle.tar.gz
build=$root/build-gpu
logs=$build/logs
device=cuda
kernel_tests=Gpu
parts="checks speed"
case ${1:-} in
  --prepare)
    pack_bundle "$bundle"
    exit
    ;;
  --checks | --speed) parts=${1#--} logs=${2:-$logs} ;;
  --rehearse) device=cpu kernel_tests=Cpu ;;
  -*) die "unknown flag $1. The flags are --prepare, --checks, --speed and --rehearse." ;;
  ?*) logs=$1 ;;
esac

compile() {
  local architectures
  architectures=$(printf '%s-real\n' "${capabilities[@]}" | paste -sd ';')
  cmake -S "$root" -B "$build" "${bundle_flags[@]}" \
    "-DDALLE_TORCH_ROOT=$torch_folder" "-DCMAKE_CUDA_COMPILER=$(command -v nvcc)" \
    "-DCMAKE_CUDA_ARCHITECTURES=$architectures" -DDALLE_EMULATED_CUDA_TESTS=OFF &&
    cmake --build "$build" --parallel "$(build_jobs)" \
      --target gpu_tests speed_worker {train_vae,train_dalle,generate,dalle}_program
}

# gpu_tests FILTER [WRAPPER...]: a test that is skipped, or a filter that finds none, is a failure.
gpu_tests() {
  local filter=$1 report=$build/report.json
  shift
  rm -f "$report"
  "$@" "$build/tests/gpu_tests" "--gtest_filter=$filter" "--gtest_output=json:$report" &&
    grep -q '"COMPLETED"' "$report" && ! grep -q '"SKIPPED"' "$report"
}

# Trains each model in two sittings, so that saving and resuming run too, and samples.
train_in() {
  local run=$scratch/$1 steps
  local common=(--config "$root/configs/shapes.yaml" --device "$device" --precision "$1")
  common+=(--force_precision)
  local trainer=("${common[@]}" --output_dir "$run" --resume --log_every 5 --warmup_steps 5)
  for steps in 10 30; do
    "$build/bin/train_vae" "${trainer[@]}" --image_folder "$scratch/data" --max_steps "$steps" ||
      return
  done
  for steps in 10 30; do
    "$build/bin/train_dalle" "${trainer[@]}" --image_text_folder "$scratch/data" \
      --vae_path "$run/vae.safetensors" --attention kernel --max_steps "$steps" || return
  done
  "$build/bin/generate" "${common[@]}" --dalle_path "$run/dalle.safetensors" --attention kernel \
    --text "a red circle at the centre" --outputs_dir "$run/outputs" &&
    python3 "$root/scripts/lib/loss_fell.py" "$run"/logs/{vae,dalle}/metrics.jsonl
}

train_in_each_precision() { train_in fp32 && train_in bf16 && train_in fp16; }

# Every memory option at once, on one GPU, and then resumed on all of them.
train_scaled() {
  local run=$scratch/scaled ranks=(--gpus -1)
  [[ $device == cuda ]] || ranks=(--processes 2)
  local trainer=("$build/bin/train_dalle" --config "$root/configs/shapes.yaml" --device "$device")
  trainer+=(--image_text_folder "$scratch/data" --vae_path "$scratch/fp32/vae.safetensors")
  trainer+=(--output_dir "$run" --resume --log_every 5 --warmup_steps 5 --rank_timeout 60)
  trainer+=(--save_every_n_steps 4)
  trainer+=(--activation_checkpointing --optimizer adamw8bit --offload_optimizer --shard_optimizer)
  "${trainer[@]}" --dry_run && "${trainer[@]}" --max_steps 10 &&
    "${trainer[@]}" --max_steps 30 "${ranks[@]}" &&
    python3 "$root/scripts/lib/loss_fell.py" "$run/logs/dalle/metrics.jsonl"
}

measure_speed() {
  local place=(--device cuda)
  [[ $device == cuda ]] || place=(--rehearse)
  PYTHONPATH=$(dirname "$torch_folder"):$build/bundle/python \
    python3 "$root/tests/benchmarks/speed/compare_speed.py" "${place[@]}" \
    --worker "$build/tests/speed_worker"
}

# The last check, because it slows a kernel down a hundredfold.
# Without LibTorch's caching allocator, an overrun leaves its allocation and is seen.
sanitize() {
  local tool
  for tool in memcheck racecheck synccheck; do
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 gpu_tests 'Gpu/*EveryHeadSize*:Gpu/*RaggedEdge*' \
      timeout --verbose "${DALLE_SANITIZER_SECONDS:-300}" \
      compute-sanitizer --tool "$tool" --error-exitcode 1 --kernel-name kns=dalle || return
  done
}

# step NAME COMMAND...: a failure is noted, and the later steps still run.
failures=()
step() {
  local name=$1 start=$SECONDS
  shift
  if "$@" >"$logs/$name.log" 2>&1; then
    say "$name: passed in $((SECONDS - start)) s"
  else
    say "$name: FAILED in $((SECONDS - start)) s"
    tail -n 25 "$logs/$name.log" >&2
    failures+=("$name")
  fi
}

PATH=$PATH:/usr/local/cuda/bin
[[ $device == cpu ]] || has_gpu || die "nvidia-smi lists no GPU. --rehearse runs on the CPU."
[[ -f $bundle ]] || die "there is no $bundle. Run scripts/gpu_check.sh --prepare, and copy it here."
command -v nvcc >/dev/null || die "there is no nvcc on the PATH"
torch_folder=$(prefix_path_torch_folder || python_torch_folder python3) ||
  die "found no PyTorch 2.11 or newer, in python3 or on CMAKE_PREFIX_PATH"
capabilities=(80)
if [[ $device == cuda ]]; then
  mapfile -t capabilities < <(nvidia-smi --query-gpu=compute_cap --format=csv,noheader |
    tr -d . | sort -u)
fi
mkdir -p -- "$logs"
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
unpack_bundle "$bundle" "$build/bundle"

step build compile
((${#failures[@]} == 0)) || die "the build failed"
step doctor "$build/bin/dalle" doctor
cat "$logs/doctor.log"
if [[ $parts == *checks* ]]; then
  step tests gpu_tests "$kernel_tests/*"
  "$build/bin/dalle" draw_shapes --output_dir "$scratch/data" --count 300
  step training train_in_each_precision
  step scaling train_scaled
  grep "NCCL joins" "$logs/scaling.log" ||
    say "NCCL was not tested: it needs two GPUs, and its headers at build time"
  [[ $device == cpu ]] || step sanitizer sanitize
fi
if [[ $parts == *speed* ]]; then
  step kernel "$root/scripts/kernel_report.sh" "${capabilities[0]}"
  step speed measure_speed
  cat "$logs/speed.log"
fi

((${#failures[@]} == 0)) || die "these steps failed: ${failures[*]}. Their logs are in $logs."
say "Every step passed on $device, in $SECONDS s"
