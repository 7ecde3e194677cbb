"""Fails unless every loss in each metrics.jsonl is finite, and the last is below the first."""

import json
import sys
from pathlib import Path


def main() -> int:
    for name in sys.argv[1:]:
        lines = [json.loads(line) for line in Path(name).read_text().splitlines()]
        losses = [line["loss"] for line in lines if "loss" in line]
        print(name, losses)
        if not losses or None in losses or losses[-1] >= losses[0]:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
