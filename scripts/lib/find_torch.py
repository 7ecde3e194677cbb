"""Prints the folder of this Python's PyTorch, without importing it. Fails below version 2.11."""

import sys
from importlib import metadata


def main() -> int:
    try:
        torch = metadata.distribution("torch")
    except metadata.PackageNotFoundError:
        return 1
    if [int(part) for part in torch.version.split(".")[:2]] < [2, 11]:
        return 1
    print(torch.locate_file("torch"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
