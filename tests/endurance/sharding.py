"""--shard_weights beside one process and PyTorch's FSDP2, and beside its --dry_run."""

import filecmp
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy
import torch
from memory import watch_peaks
from PIL import Image
from runs import BIN, ROOT, finish
from safetensors import safe_open
from survival import kill_often
from torch.nn import functional as F

TOKENIZER = """train_vae --device cpu --image_folder shapes --output_dir plain16 --resume
    --max_steps 1 --image_size 32 --num_layers 1 --num_resnet_blocks 0 --num_tokens 1024
    --hidden_dim 16 --emb_dim 16"""
TRANSFORMER = """train_dalle --device cpu --vae_path plain16/vae.safetensors --text_seq_len 64
    --resize_ratio 1 --eval_every 0 --log_every 1"""
STEPS = 6


def seconds_per_step(workspace, run, samples):
    return median(samples / speed for speed in workspace.series(run, "samples_per_second")[1:])


def tokens_of(workspace, checkpoint):
    """The text and image tokens of the folder `four`."""
    files = [workspace.folder / f"four/{index}" for index in range(4)]
    captions = "".join(file.with_suffix(".txt").read_text().strip() + "\n" for file in files)
    command = [BIN / "dalle", "tokenize", "--dalle_path", checkpoint]
    lines = subprocess.run(command, input=captions, capture_output=True, text=True, check=True)
    text = [(json.loads(line) + [0] * 64)[:64] for line in lines.stdout.splitlines()]
    pictures = numpy.stack([Image.open(file.with_suffix(".png")).convert("RGB") for file in files])
    x = torch.tensor(pictures).permute(0, 3, 1, 2) / 127.5 - 1
    with safe_open(checkpoint, "pt") as file:
        down, logits = (
            [file.get_tensor(f"image_tokenizer.encoder.{layer}.{x}") for x in ("weight", "bias")]
            for layer in ("down.0", "to_logits")
        )
    return text, F.conv2d(F.conv2d(x, *down, 2, 1).relu(), *logits).argmax(1).flatten(1).tolist()


def run_fsdp2(workspace, start, library):
    """Its losses, and its seconds a step."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4"]
    worker = [Path(__file__).with_name("fsdp2.py"), start, json.dumps(tokens_of(workspace, start))]
    # As our programs set it: glibc keeps the blocks that a step frees.
    variables = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
    process = subprocess.Popen(
        [*launcher, "--master-addr=127.0.0.1", *worker, str(STEPS), library],
        env={**os.environ, **variables, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        text=True,
    )
    output = finish(process)
    losses, seconds = zip(*map(json.loads, output.splitlines()), strict=True)
    return losses, median(seconds[1:])


def sharded(workspace):
    """Four ranks and 204 million weights, on four samples of 320 positions.

    A peak is resident memory, with the program's code, over the start, six steps, a save and a
    validation. No run saves in the background, which would add a copy to one process's peak alone.
    """
    workspace.run(TOKENIZER)
    workspace.run("dalle draw_shapes --output_dir four --count 4")
    model = f"""{TRANSFORMER} --image_text_folder four --dim 1024 --depth 12 --heads 16 --resume
        --val_folder four --eval_every 100 --num_images_save 0"""
    ranks = f"{model} --processes 4 --shard_weights"

    def train(command, run, steps=STEPS):
        return watch_peaks(workspace.start(f"{command} --output_dir {run} --max_steps {steps}"))[0]

    def largest_error(losses):
        return max(abs(x - y) for x, y in zip(losses, workspace.series("one"), strict=True))

    (alone,) = train(model, "one")
    peaks = train(ranks, "whole")
    error = largest_error(workspace.series("whole"))
    seconds = seconds_per_step(workspace, "whole", 4)
    yield f"one process: {alone:.0f} MB, {seconds_per_step(workspace, 'one', 4):.1f} s a step"
    yield f"sharded: {max(peaks):.0f} MB, {max(peaks) / alone:.0%}; {seconds:.1f} s a step"
    yield f"sharded: losses within {error:.1e} of one process's"

    train(f"{model} --learning_rate 0 --eval_every 0", "start", 1)
    theirs = []
    for library in "mkl", "onednn":
        losses, step = run_fsdp2(workspace, workspace.folder / "start/dalle.safetensors", library)
        theirs.append(step)
        yield f"FSDP2, {library}: {step:.1f} s a step; losses within {largest_error(losses):.1e}"
        assert largest_error(losses) < 1e-3

    train(ranks, "parts", STEPS // 2)
    resumed = max(train(ranks, "parts"))
    files = [workspace.folder / run / "dalle.safetensors" for run in ("whole", "parts")]
    assert filecmp.cmp(*files, shallow=False)
    yield f"resumed: the same bytes, {resumed:.0f} MB, {resumed / alone:.0%}"
    for run in "one", "whole", "start", "parts":
        shutil.rmtree(workspace.folder / run)
    assert error < 1e-4 and max(*peaks, resumed) <= 0.45 * alone and seconds <= min(theirs)


def sharded_kills(workspace):
    yield kill_often(workspace, "sharded", "--processes 3 --shard_weights", 40, 2)


def bytes_in(plan, line):
    size, unit = re.search(rf"{line}: +(\S+) (\w+)", plan).groups()
    return float(size) * {"MB": 1e6, "GB": 1e9}[unit]


def hold_to_plan(workspace, name, command, ranks):
    """Yields its finding. Traffic is loopback's, in a network of its own, over the second step."""
    command = f"{command} --processes {ranks} --shard_weights --output_dir planned --max_steps 3"
    plan = workspace.run(f"{command} --dry_run")
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    process = workspace.start(command, before=[*alone, "sh"])
    counts = []

    def count_bytes(line):
        if line.startswith("step "):
            table = Path(f"/proc/{process.pid}/net/dev").read_text()
            counts.append(int(table.split("lo:")[1].split()[0]))

    peaks, _ = watch_peaks(process, on_line=count_bytes)
    sent = (counts[1] - counts[0]) / ranks
    measured = {"Memory per rank": max(peaks) * 1e6, "Sent per step": sent}
    errors = [bytes_in(plan, line) / size - 1 for line, size in measured.items()]
    losses = " ".join(f"{loss:.2f}" for loss in workspace.series("planned"))
    shutil.rmtree(workspace.folder / "planned")
    parameters = int(re.search(r"Parameters: +(\d+)", plan)[1])
    yield f"{name}, {parameters / 1e6:.0f} million, losses {losses}: " + "; ".join(
        f"{line} {size / 1e6:.0f} MB, the plan {error:+.0%}"
        for (line, size), error in zip(measured.items(), errors, strict=True)
    )
    assert abs(errors[0]) < 0.25 and abs(errors[1]) < 0.05


def sharded_plan(workspace):
    """No constant of the plan was fitted to a sharded run."""
    workspace.run(TOKENIZER)
    for ranks, flags in (
        (2, "--dim 768 --depth 8 --heads 12 --batch_size 4 --ema_decay 0.9"),
        (3, "--dim 512 --depth 16 --batch_size 3 --ga_steps 2 --activation_checkpointing"),
        (4, "--dim 640 --depth 10 --heads 10 --shard_degree 2 --optimizer adamw8bit"),
        (4, "--dim 512 --depth 8 --optimizer muon --tokenizer clip"),
    ):
        command = f"{TRANSFORMER} --image_text_folder shapes {flags}"
        yield from hold_to_plan(workspace, f"{ranks} ranks, {flags}", command, ranks)


def paper(workspace):
    """paper_12b.yaml in small batches: its whole dVAE, and two layers of its transformer."""
    workspace.run("dalle draw_shapes --output_dir few --count 4")
    brief = f"""--config {ROOT}/configs/paper_12b.yaml --device cpu --ga_steps 1 --eval_every 0
        --log_every 1"""
    tokenizer = f"train_vae {brief} --image_folder few --batch_size 1 --output_dir dvae"
    plan = workspace.run(f"{tokenizer} --dry_run")
    start = time.monotonic()
    (peak,), _ = watch_peaks(workspace.start(f"{tokenizer} --max_steps 3"))
    yield (
        f"dVAE: losses {workspace.series('dvae')}, {seconds_per_step(workspace, 'dvae', 1):.0f} s "
        f"a step, {time.monotonic() - start:.0f} s in all; {peak:.0f} MB, the plan "
        f"{bytes_in(plan, 'Memory per rank') / peak / 1e6 - 1:+.0%}"
    )
    # The warm-up is short enough for the loss to move. There is no room for an average.
    transformer = f"""train_dalle {brief} --image_text_folder few --vae_path dvae/vae.safetensors
        --depth 2 --attn_types axial_row,conv_like --batch_size 2 --resize_ratio 1
        --warmup_steps 100 --ema_decay 0"""
    yield from hold_to_plan(workspace, "2 layers", transformer, 2)
