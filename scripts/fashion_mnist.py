"""Turns Fashion-MNIST into a folder of 32-pixel pictures, each with a caption beside it.

Fashion-MNIST was made and labelled by Han Xiao, Kashif Rasul and Roland Vollgraf at Zalando
Research, and is under the MIT licence.
"""

import argparse
import gzip
import struct
import sys
from pathlib import Path

from PIL import Image, ImageOps

KINDS = (
    "a t-shirt",
    "a pair of trousers",
    "a pullover",
    "a dress",
    "a coat",
    "a sandal",
    "a shirt",
    "a sneaker",
    "a bag",
    "an ankle boot",
)
SIDE = 28
PADDING = 2


def read_idx(path: Path, item_shape: tuple[int, ...]) -> list[bytes]:
    """Returns the items of a gzipped IDX file of unsigned bytes."""
    data = gzip.decompress(path.read_bytes())
    header = struct.Struct(f">{2 + len(item_shape)}I")
    magic, count, *shape = header.unpack_from(data)
    size = SIDE ** len(item_shape)
    expected = (0x801 + len(item_shape), item_shape, header.size + count * size)
    if (magic, tuple(shape), len(data)) != expected:
        raise ValueError(f"{path} is not a whole Fashion-MNIST file")
    return [data[start : start + size] for start in range(header.size, len(data), size)]


def convert(source: Path, output: Path, count: int, split: str = "train") -> int:
    pictures = read_idx(source / f"{split}-images-idx3-ubyte.gz", (SIDE, SIDE))[:count]
    labels = read_idx(source / f"{split}-labels-idx1-ubyte.gz", ())[:count]
    output.mkdir(parents=True, exist_ok=True)
    if any(output.iterdir()):
        raise ValueError(f"{output} is not empty, and its files could be overwritten")
    for index, (pixels, label) in enumerate(zip(pictures, labels, strict=True)):
        picture = ImageOps.expand(Image.frombytes("L", (SIDE, SIDE), pixels), PADDING)
        picture.save(output / f"{index:05}.png")
        (output / f"{index:05}.txt").write_text(f"a photo of {KINDS[label[0]]}\n")
    return len(pictures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a new or empty folder")
    parser.add_argument("--count", type=int, default=60000, help="default: all 60000")
    parser.add_argument(
        "--source",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="default: where the Debian package dataset-fashion-mnist puts it",
    )
    arguments = parser.parse_args()
    if arguments.count < 1:
        parser.error("--count must be at least 1")
    try:
        written = convert(arguments.source, arguments.output, arguments.count)
    except (OSError, EOFError, ValueError, struct.error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"Wrote {written} captioned pictures to {arguments.output}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
