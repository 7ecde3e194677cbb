"""Measures train_dalle's start-up time and peak memory on 100,000 and on 1,000,000 samples, as a
folder, a table, shards and a token cache. Needs only the build, and about 5 GB in the temporary
folder."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = ROOT / "build/bin"
SHARD = 10_000
SIZES = (100_000, 1_000_000)
TRAIN = f"""--vae_path {ROOT}/tests/data/format_1/vae.safetensors --dim 16 --depth 1 --heads 1
    --dim_head 8 --text_seq_len 8 --batch_size 32 --eval_every 0 --device cpu""".split()


def run(*command):
    """Returns the processor seconds that it took, and its peak memory in MB."""
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def write_part(shapes, root, number):
    """One shard, and the same samples as hard links in a folder. Returns their table rows."""
    (root / f"folder/{number}").mkdir(parents=True)
    rows = []
    for index in range(SHARD):
        for field in ("png", "txt"):
            os.link(shapes / f"{index}.{field}", root / f"folder/{number}/{index}.{field}")
        rows.append(f"{number}/{index}.png,a shape with the number {index}\n")
    os.link(shapes.with_suffix(".tar"), root / f"shards/{number:03}.tar")
    return rows


os.environ["OMP_NUM_THREADS"] = "1"  # so that no thread spends time waiting for another
with tempfile.TemporaryDirectory() as temporary:
    root = Path(temporary)
    shapes = root / "shapes"
    run(BIN / "dalle", "draw_shapes", "--output_dir", shapes, "--count", SHARD)
    with tarfile.open(shapes.with_suffix(".tar"), "w", format=tarfile.USTAR_FORMAT) as tar:
        for path in sorted(shapes.iterdir()):
            entry = tarfile.TarInfo(path.name)
            entry.size = path.stat().st_size
            tar.addfile(entry, io.BytesIO(path.read_bytes()))
    (root / "shards").mkdir()
    (root / "table.csv").write_text("file_name,caption\n")

    for size in SIZES:
        with (root / "table.csv").open("a") as table:
            for number in range(len(list(root.glob("shards/*"))), size // SHARD):
                table.writelines(write_part(shapes, root, number))
        shards = ["--image_text_folder", root / "shards", "--wds", "png,txt"]
        cache = root / f"cache{size}"
        seconds, memory = run(
            BIN / "dalle", "encode", *shards, *TRAIN[:2], "--output", cache, "--batch_size", 256
        )
        print(f"{size:>9} encode: {seconds:.1f} s, {memory:.0f} MB", flush=True)
        sources = {
            "folder": ["--image_text_folder", root / "folder"],
            "table": ["--image_text_folder", root / "folder", "--captions", root / "table.csv"],
            "shards": shards,
            "cache": ["--image_text_folder", cache],
        }
        for name, flags in sources.items():
            command = [BIN / "train_dalle", *TRAIN, *flags, "--output_dir"]
            seconds, _ = run(*command, root / f"first-{name}{size}", "--max_steps", 1)
            _, memory = run(*command, root / f"run-{name}{size}", "--max_steps", 300)
            print(
                f"{size:>9} {name}: first step after {seconds:.1f} s; {memory:.0f} MB", flush=True
            )
