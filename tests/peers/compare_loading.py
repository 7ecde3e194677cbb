"""Times 640 x 480 JPEGs to batches of 256-pixel random crops on one core, here and in torchvision's
loader with Pillow. The pictures are collages of the photographs among Tux Paint's stamps."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from peer import ROOT
from PIL import Image
from torchvision import datasets, transforms

PICTURES = 480
ROUNDS = 7


def write_pictures(folder):
    stamps = sorted(Path("/usr/share/tuxpaint/stamps").glob("[afp]*/**/*.png"))
    draw = random.Random(0)
    for index in range(PICTURES):
        picture = Image.open(draw.choice(stamps)).convert("RGBA").convert("RGB").resize((640, 480))
        for _ in range(8):
            stamp = Image.open(draw.choice(stamps)).convert("RGBA")
            picture.paste(stamp, (draw.randrange(540), draw.randrange(380)), stamp)
        picture.save(folder / f"{index}.jpg", quality=90)


def theirs(root):
    # The same crops as ours: 75 to 100% of the largest square, which is 3/4 of these pictures.
    crop = transforms.RandomResizedCrop(256, scale=(0.75 * 0.75, 0.75), ratio=(1, 1))
    pictures = datasets.ImageFolder(root, transforms.Compose([crop, transforms.ToTensor()]))
    start = time.perf_counter()
    means = [batch.mean().item() for batch, _ in torch.utils.data.DataLoader(pictures, 16)]
    return PICTURES / (time.perf_counter() - start), statistics.mean(means)


def ours(root):
    command = [ROOT / "build/tests/loader_benchmark", root]
    return tuple(
        map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    )


torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as temporary:
    root = Path(temporary)
    (root / "all").mkdir()
    write_pictures(root / "all")
    size = statistics.mean(path.stat().st_size for path in root.glob("all/*"))
    rounds = [(*ours(root), *theirs(root)) for _ in range(ROUNDS)]

our_rate, our_mean, their_rate, their_mean = map(statistics.median, zip(*rounds, strict=True))
if abs(our_mean - their_mean) > 0.01:
    sys.exit(f"the pixels differ: their means are {our_mean} and {their_mean}")
print(
    f"Loading JPEGs of {size / 1000:.0f} kB: {our_rate:.0f} a second here and {their_rate:.0f} in"
    f" torchvision, or {our_rate / their_rate:.2f} times as fast"
)
