"""Measures what each memory option saves, and holds --dry_run against the peak."""

import re
import shutil
import subprocess
import time
from pathlib import Path
from statistics import mean, median
from threading import Thread

from runs import ROOT, finish, megabytes

# Saves in the background once, so that the peak has a checkpoint's copy in it.
BRIEF = "--device cpu --max_steps 3 --save_every_n_steps 2 --eval_every 0"
TRANSFORMER = f"""train_dalle {BRIEF} --image_text_folder shapes --vae_path grid16/vae.safetensors
    --text_seq_len 64"""
SIZES = {
    "256 x 4": f"{TRANSFORMER} --dim 256 --depth 4 --heads 4 --batch_size 16",
    "512 x 8": f"{TRANSFORMER} --dim 512 --depth 8 --heads 8 --batch_size 8",
    "1024 x 12": f"{TRANSFORMER} --dim 1024 --depth 12 --heads 16 --batch_size 4",
    "384 x 6": f"{TRANSFORMER} --dim 384 --depth 6 --heads 6 --batch_size 24",
    "768 x 6": f"{TRANSFORMER} --dim 768 --depth 6 --heads 12 --batch_size 2",
}
OTHER_MODELS = {
    "dvae": f"train_vae {BRIEF} --image_folder shapes",
    "vqvae": f"train_vae {BRIEF} --image_folder shapes --model vqvae --image_size 64",
    "clip": f"dalle train_clip {BRIEF} --image_text_folder shapes --text_seq_len 8",
}


def make_tokenizer(workspace):
    workspace.run(
        """train_vae --device cpu --image_folder shapes --output_dir grid16 --resume --max_steps 1
        --image_size 32 --num_layers 1 --num_tokens 1024 --hidden_dim 16 --emb_dim 16"""
    )


def watch_peaks(process, field="VmHWM", on_line=lambda line: None):
    """The peak MB of each rank, and the output."""
    lines = []
    reader = Thread(target=lambda: [(lines.append(x), on_line(x)) for x in process.stdout])
    reader.start()
    peaks = {}
    while process.poll() is None:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        for rank in children or [process.pid]:
            peaks[int(rank)] = max(peaks.get(int(rank), 0), megabytes(rank, field))
        time.sleep(0.02)
    reader.join()
    assert process.returncode == 0, f"status {process.returncode}\n{''.join(lines)}"
    if len(peaks) > 1:
        del peaks[process.pid]  # the launcher
    return [peaks[rank] for rank in sorted(peaks)], "".join(lines)


def measure(workspace, command, field="VmHWM"):
    """The peak MB of each rank, and the samples a second of the second step."""
    process = workspace.start(f"{command} --output_dir measured --log_every 1")
    peaks, _ = watch_peaks(process, field)
    speed = workspace.series("measured", "samples_per_second")[1]
    shutil.rmtree(workspace.folder / "measured")
    return peaks, speed


def planned(workspace, command):
    size, unit = re.search(r"rank: +(\S+) (\w+)", workspace.run(f"{command} --dry_run")).groups()
    return float(size) * {"MB": 1, "GB": 1000}[unit]


def dry_run(workspace):
    """The estimate against the peak resident memory of three steps and a save.

    The estimate's constants were fitted to these same models, so this catches regressions and is
    no independent test. It counts half of a save's copy, because a fast disk has taken the rest
    before the next step peaks. A slow disk can add the other half.
    """
    make_tokenizer(workspace)
    errors = []
    for name, command in {**SIZES, **OTHER_MODELS}.items():
        (peak,), _ = measure(workspace, command)
        plan = planned(workspace, command)
        errors.append(plan / peak - 1)
        yield f"{name}: planned {plan:.0f} MB, measured {peak:.0f} MB, {errors[-1]:+.0%}"
    assert max(map(abs, errors)) < 0.15


def savings(workspace):
    """The peak of anonymous memory over three steps and a save, which varies by about a tenth.

    A smaller optimizer state also makes a save's copy smaller, and offloading makes none. Rank 0
    alone holds that copy.
    """
    make_tokenizer(workspace)
    options = ["--activation_checkpointing", "--optimizer adamw8bit", "--offload_optimizer"]
    results = {}
    for flags in [
        "",
        *options,
        " ".join(options),
        "--processes 2",
        "--processes 2 --shard_optimizer",
    ]:
        command = f"{SIZES['1024 x 12']} {flags}"
        # Not the pages of files, which the system takes back when it needs them.
        peaks, speed = results[flags] = measure(workspace, command, "RssAnon")
        sizes = " and ".join(f"{peak:.0f}" for peak in peaks)
        yield f"{flags or 'none'}: {sizes} MB; a step takes {results[''][1] / speed:.2f} x"
    assert all(results[flags][0] < results[""][0] for flags in options)
    assert results["--processes 2 --shard_optimizer"][0][1] < results["--processes 2"][0][1]


def eight_bits(workspace):
    """8-bit Adam against AdamW from the same seed, by the mean loss of the last 200 steps.

    On real pictures. The loss of drawn shapes falls in sudden steps, whose timing is chance: 0.1%
    more learning rate moves AdamW's own final loss by up to 6%.
    """
    convert = ["/usr/bin/python3", ROOT / "scripts/fashion_mnist.py", "clothes", "--count", "20000"]
    subprocess.run(convert, cwd=workspace.folder, check=True, stdout=subprocess.DEVNULL)
    workspace.run(
        f"""train_vae --config {ROOT}/configs/fashion.yaml --device cpu --image_folder clothes
        --output_dir codes --schedule_by_time=false --max_steps 1000"""
    )
    for seed in (1, 2, 3):
        losses = {}
        for kind in ("adamw", "adamw8bit"):
            run = f"{kind}{seed}"
            workspace.run(
                f"""train_dalle --device cpu --image_text_folder clothes --output_dir {run}
                --vae_path codes/vae.safetensors --dim 128 --heads 2 --text_seq_len 8 --seed {seed}
                --resize_ratio 1 --batch_size 16 --max_steps 2000 --val_fraction 0.05
                --learning_rate 1e-3 --optimizer {kind}"""
            )
            losses[kind] = mean(workspace.series(run)[-20:]), workspace.series(run, "val_loss")[-1]
        gaps = [ours / adams - 1 for adams, ours in zip(*losses.values(), strict=True)]
        yield (
            f"seed {seed}: from {workspace.series(run)[0]:.2f} to {losses[kind][0]:.3f}; "
            f"the last 200 steps' loss {gaps[0]:+.2%}, validation {gaps[1]:+.2%}"
        )
        assert max(map(abs, gaps)) < 0.02


def saving_pause(workspace):
    """From the line of the step that saves to that of the next, against a step that does not."""
    make_tokenizer(workspace)
    process = workspace.start(
        f"""{SIZES["512 x 8"]} --output_dir paused --log_every 1 --max_steps 25
        --save_every_n_steps 4 --threads 1 --batch_size 2"""
    )
    times = [time.monotonic() for line in process.stdout if line.startswith("step ")]
    finish(process)
    size = (workspace.folder / "paused/dalle.safetensors").stat().st_size
    with_save, without = (
        median(times[step] - times[step - 1] for step in range(first, 25, 4)) for first in (4, 3)
    )
    yield f"{size / 1e6:.0f} MB: a step of {without:.2f} s takes {with_save:.2f} s after a save"
