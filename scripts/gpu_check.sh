#!/usr/bin/env bash
# Checks and times the CUDA path on a host that has PyTorch 2.11, with no network and no build.
#   scripts/gpu_check.sh --prepare              on Debian or Ubuntu: builds gpu-bundle.tar.xz
#   scripts/gpu_check.sh [STEP...]              on the GPU host; the default is every step
#   scripts/gpu_check.sh --rehearse [STEP...]   the same on the CPU, less what needs a GPU
# The host needs the PyTorch of the build, and C and C++ runtimes as new as the build's. Only the
# baselines of `speed` compile anything. The steps, most important first:
#   bench      dalle bench --kernels strict
#   tests      the kernels' tests
#   training   both trainers and generate in each precision. Every run must replay a CUDA graph, and
#              a resumed one must have the bytes of an uninterrupted one
#   speed      the benchmarks, which fail if results disagree, no graph is replayed or a step waits.
#              DALLE_WORKS picks some cases; all at once can take over 80 GB
#   preset     configs/gpu_256.yaml, truncated, on DALLE_PICTURES or else on drawn shapes
#   scaling    every memory option, and then the run resumed on all the GPUs
#   sanitizer  compute-sanitizer's three tools, for DALLE_SANITIZER_SECONDS each (300)
# The first three take under two minutes on an H100. Logs go to DALLE_LOGS, or build-gpu/logs.
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/toolchain.sh"
source "$root/scripts/lib/bundle.sh"

bundle=$root/gpu-bundle.tar.xz
logs=${DALLE_LOGS:-$root/build-gpu/logs}
steps=(bench tests training speed preset scaling sanitizer)
device=cuda
case ${1:-} in
  --prepare)
    DALLE_CUDA=on "$root/scripts/build.sh"
    cmake --build "$root/build" --target gpu_tests
    pack_bundle "$bundle"
    exit
    ;;
  --rehearse)
    device=cpu steps=(bench tests training speed scaling)
    shift
    ;;
esac
for name in "$@"; do
  [[ " ${steps[*]} " == *" $name "* ]] ||
    die "unknown step $name. The steps are ${steps[*]}, and the flags --prepare and --rehearse."
done
(($# == 0)) || steps=("$@")

step_bench() { "$bin/dalle" bench --device "$device" --kernels strict; }

# gpu_tests FILTER [WRAPPER...]: a test that is skipped, or a filter that finds none, is a failure.
gpu_tests() {
  local filter=$1 report=$scratch/report.json
  shift
  rm -f "$report"
  "$@" "$bin/gpu_tests" "--gtest_filter=$filter" --gtest_brief=1 "--gtest_output=json:$report" &&
    grep -q '"COMPLETED"' "$report" && ! grep -q '"SKIPPED"' "$report"
}

step_tests() { gpu_tests "$([[ $device == cuda ]] && echo Gpu || echo Cpu/)*"; }

# train_whole_and_resumed MODEL FOLDER ARGUMENT...: the two checkpoints must have the same bytes.
train_whole_and_resumed() {
  local model=$1 run=$2
  shift 2
  local trainer=("$bin/train_$model" "$@" --resume --log_every 5)
  trainer+=(--warmup_steps 5 --schedule_steps 30)
  "${trainer[@]}" --output_dir "$run" --max_steps 30 &&
    "${trainer[@]}" --output_dir "$run.parts" --max_steps 10 &&
    "${trainer[@]}" --output_dir "$run.parts" --max_steps 30 &&
    cmp "$run/$model.safetensors" "$run.parts/$model.safetensors" &&
    python3 "$root/scripts/lib/loss_fell.py" "$run/logs/$model/metrics.jsonl"
}

# With --kernels strict, a failed self-check or a step that cannot be captured is an error.
train_in() {
  local run=$scratch/$1
  local common=(--config shapes --device "$device" --precision "$1" --force_precision)
  common+=(--kernels strict)
  train_whole_and_resumed vae "$run" "${common[@]}" --image_folder "$shapes" &&
    train_whole_and_resumed dalle "$run" "${common[@]}" --image_text_folder "$shapes" \
      --vae_path "$run/vae.safetensors" &&
    "$bin/generate" "${common[@]}" --dalle_path "$run/dalle.safetensors" \
      --text "a red circle at the centre" --outputs_dir "$run/outputs"
}

step_training() {
  local precision job jobs=() status=0
  for precision in fp32 bf16 fp16; do
    OMP_WAIT_POLICY=passive train_in "$precision" >"$scratch/$precision.log" 2>&1 &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  cat "$scratch"/{fp32,bf16,fp16}.log
  if [[ $device == cuda ]]; then
    # Three runs of two models in three precisions.
    [[ $(cat "$scratch"/{fp32,bf16,fp16}.log | grep -c "as a CUDA graph of") == 18 ]] || status=1
    ! grep "warning: cannot" "$scratch"/{fp32,bf16,fp16}.log || status=1
  fi
  return "$status"
}

step_speed() {
  local place=(--device cuda --together) names
  [[ $device == cuda ]] || place=(--rehearse)
  read -ra names <<<"${DALLE_WORKS:-}"
  PYTHONPATH=$(dirname "$torch_folder"):$scratch/bundle/python \
    python3 "$root/tests/benchmarks/speed/compare_speed.py" "${names[@]}" "${place[@]}" \
    --worker "$bin/speed_worker"
}

# configs/gpu_256.yaml, shortened. Without DALLE_LPIPS it leaves out LPIPS, whose VGG is a download.
step_preset() {
  local run=$scratch/preset pictures=${DALLE_PICTURES:-$shapes} lpips=(--lpips_weight 0)
  [[ -z ${DALLE_LPIPS:-} ]] || lpips=(--lpips_path "$DALLE_LPIPS")
  local common=(--config gpu_256 --device "$device" --kernels strict)
  "$bin/train_vae" "${common[@]}" --image_folder "$pictures" --output_dir "$run" --max_steps 40 \
    --disc_start 20 "${lpips[@]}" &&
    "$bin/train_dalle" "${common[@]}" --image_text_folder "$pictures" --output_dir "$run" \
      --vae_path "$run/vae.safetensors" --max_steps 20 &&
    "$bin/generate" "${common[@]}" --dalle_path "$run/dalle.safetensors" --text "a red circle" \
      --outputs_dir "$run/outputs"
}

# Every memory option at once, on one GPU, and then resumed on all of them, also sharded.
step_scaling() {
  local run=$scratch/scaled ranks=(--gpus -1)
  [[ $device == cuda ]] || ranks=(--processes 2)
  local common=(--config shapes --device "$device" --output_dir "$run" --resume --warmup_steps 5)
  local trainer=("$bin/train_dalle" "${common[@]}" --image_text_folder "$shapes")
  trainer+=(--vae_path "$run/vae.safetensors" --log_every 5 --rank_timeout 60)
  trainer+=(--save_every_n_steps 4)
  trainer+=(--activation_checkpointing --optimizer adamw8bit --offload_optimizer --shard_optimizer)
  "$bin/train_vae" "${common[@]}" --image_folder "$shapes" --max_steps 30 \
    --activation_checkpointing &&
    "${trainer[@]}" --dry_run && "${trainer[@]}" --max_steps 10 &&
    "${trainer[@]}" --max_steps 30 "${ranks[@]}" &&
    "${trainer[@]}" --max_steps 40 "${ranks[@]}" --shard_weights &&
    python3 "$root/scripts/lib/loss_fell.py" "$run/logs/dalle/metrics.jsonl"
}

# The last check, because it slows a kernel down a hundredfold.
# Without LibTorch's caching allocator, an overrun leaves its allocation and is seen.
step_sanitizer() {
  local tool tests='Gpu/*StartUp*/BFloat16:Gpu/*EveryHeadSize*/BFloat16'
  for tool in memcheck racecheck synccheck; do
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 gpu_tests "$tests" \
      timeout --verbose "${DALLE_SANITIZER_SECONDS:-300}" compute-sanitizer --tool "$tool" \
      --target-processes all --error-exitcode 1 --kernel-name kns=dalle || return
  done
}

PATH=$PATH:/usr/local/cuda/bin
[[ $device == cpu ]] || has_gpu || die "nvidia-smi lists no GPU. --rehearse runs on the CPU."
[[ -f $bundle ]] || die "there is no $bundle. Run scripts/gpu_check.sh --prepare, and copy it here."
torch_folder=$(prefix_path_torch_folder || python_torch_folder python3) ||
  die "found no PyTorch 2.11 or newer, in python3 or on CMAKE_PREFIX_PATH"
mkdir -p -- "$logs"
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
unpack_bundle "$bundle" "$scratch/bundle" "$torch_folder"
bin=$scratch/bundle/run
shapes=$scratch/shapes
"$bin/dalle" draw_shapes --output_dir "$shapes" --count 300

# A failure is noted, and the later steps still run.
failures=()
for name in "${steps[@]}"; do
  start=$SECONDS
  if "step_$name" >"$logs/$name.log" 2>&1; then
    say "$name: passed in $((SECONDS - start)) s"
    [[ $name != bench && $name != speed ]] || grep -v '^Attention' "$logs/$name.log"
  else
    say "$name: FAILED in $((SECONDS - start)) s"
    tail -n 40 "$logs/$name.log" >&2
    failures+=("$name")
  fi
  if [[ $name == scaling ]] && ! grep "NCCL joins" "$logs/scaling.log"; then
    say "NCCL was not tested: it needs two GPUs, and its headers at build time"
  fi
done

((${#failures[@]} == 0)) || die "these steps failed: ${failures[*]}. Their logs are in $logs."
say "Every step passed on $device, in $SECONDS s"
