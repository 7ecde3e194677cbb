"""configs/clipart.yaml on the pictures of scripts/clipart.py, beside an earlier release.

The baseline is that release's emoji preset at 64 pixels, with 1,024 codes and a transformer of
192 x 4, for 200 + 400 s. Each model gets the sampling settings with its lowest Frechet distance to
the 400 validation pictures, and is then scored on the 600 test pictures. Copies are counted among
200 samples for training captions.

With --grid, it only draws a trained model's samples for the first test captions, each beside the
training picture, mirrored or not, that is nearest in pixels.
"""

import argparse
import subprocess
import textwrap
from pathlib import Path

import runs
import torch
from peer import read_pictures
from PIL import Image, ImageDraw
from torchvision.transforms.functional import to_pil_image

FEATURES = ["--feature_model", "hf://facebook/dinov2-small", "--feature_size", 84]
SAMPLING = [
    "--temperature 0.7 --cond_scale 2",
    "--temperature 0.8 --cond_scale 2",
    "--temperature 0.9 --cond_scale 2",
    "--temperature 0.75 --cond_scale 3",
]
BASELINE = {
    "vae": "--image_size 64 --num_tokens 1024 --max_time 200",
    "dalle": "--dim 192 --depth 4 --heads 6 --ff_dim 384 --max_time 400",
}
ROWS, COLUMNS, SIDE, LABEL = 6, 5, 96, 44


def measure(run, split, sampling, *flags):
    flags = [*FEATURES, "--num_images", 600, "--batch_size", 50, "--top_k", 0, *flags]
    return run.evaluate("dalle", run.data.parent / split, *sampling.split(), *flags)


def train_and_score(run, flags):
    steps = [
        run.train(kind, "--val_fraction", 0, *flags.get(kind, "").split())["step"]
        for kind in ("vae", "dalle")
    ]
    print(f"{run.folder.name}: {run.seconds:.0f} s from start to exit, {steps} steps")
    distances = {}
    for sampling in SAMPLING:
        scores = measure(run, "validation", sampling, "--copy_samples", 0)
        distances[sampling] = scores["frechet_distance"]
        print(f"  validation, {sampling}: {distances[sampling]:.0f}")
    sampling = min(distances, key=distances.get)
    scores = measure(run, "test", sampling, "--train_folder", run.data, "--copy_samples", 200)
    print(f"  test, {sampling}: " + ", ".join(f"{name} {x:.4g}" for name, x in scores.items()))
    return scores


def draw_grid(run):
    files = sorted((run.data.parent / "test").glob("*.txt"), key=lambda path: int(path.stem))
    prompts = list(dict.fromkeys(file.read_text().strip() for file in files))[: ROWS * COLUMNS]
    samples = run.sample(prompts, 1, "--batch_size", len(prompts), name="test_samples")
    training = read_pictures(sorted(run.data.glob("*.png")))
    training = torch.cat([training, training.flip(3)])
    nearest = training[torch.cdist(samples.flatten(1), training.flatten(1)).argmin(1)]
    width, height = 2 * SIDE + 20, SIDE + LABEL
    grid = Image.new("RGB", (COLUMNS * width, ROWS * height), "#eee")
    for index, (prompt, *pair) in enumerate(zip(prompts, samples, nearest, strict=True)):
        left, top = index % COLUMNS * width + 8, index // COLUMNS * height + 4
        for place, pixels in enumerate(pair):
            grid.paste(to_pil_image(pixels).resize((SIDE, SIDE)), (left + place * (SIDE + 2), top))
        label = textwrap.fill(prompt, 38, max_lines=3)
        ImageDraw.Draw(grid).text((left, top + SIDE), label, "black", spacing=2)
    grid.save(run.folder / "nearest.png", optimize=True)
    print(f"Wrote {run.folder / 'nearest.png'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=runs.ROOT / "runs/quality/clipart")
    parser.add_argument("--baseline", type=Path, help="a built checkout of an earlier release")
    parser.add_argument("--grid", type=Path, help="the output folder of a run on these pictures")
    arguments = parser.parse_args()
    data = arguments.folder / "data"
    if not data.exists():
        subprocess.run(["/usr/bin/python3", runs.ROOT / "scripts/clipart.py", data], check=True)
    if arguments.grid:
        draw_grid(runs.Run("clipart", data / "train", arguments.grid))
        return
    ours = train_and_score(runs.Run("clipart", data / "train", arguments.folder / "ours"), {})
    if arguments.baseline:
        run = runs.Run("emoji", data / "train", arguments.folder / "baseline", arguments.baseline)
        theirs = train_and_score(run, BASELINE)
        distance = ours["frechet_distance"] / theirs["frechet_distance"]
        mistakes = (1 - ours["two_way_accuracy"]) / (1 - theirs["two_way_accuracy"])
        print(f"Ours over the baseline's: Frechet distance {distance:.2f}, mistakes {mistakes:.2f}")


if __name__ == "__main__":
    main()
