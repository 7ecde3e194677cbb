"""Trains and samples with our programs, for the quality benchmarks."""

import json
import sys
import time

from peer import ROOT, read_pictures, run

sys.stdout.reconfigure(line_buffering=True)


class Run:
    """An output folder. What it already holds is not trained again."""

    def __init__(self, preset, data, folder, checkout=ROOT):
        """It trains with the preset and the programs of the checkout, and samples with ours."""
        self.preset, self.data, self.folder = preset, data, folder
        self.config = checkout / f"configs/{preset}.yaml"
        self.programs = checkout.resolve() / "build/bin"
        self.seconds = 0  # of the trainers, from start to exit

    def path(self, kind):
        return self.folder / f"{kind}.safetensors"

    def train(self, kind, *flags):
        program, *inputs = {
            "vae": ["train_vae", "--image_folder", self.data],
            "dalle": [
                "train_dalle",
                "--image_text_folder",
                self.data,
                "--vae_path",
                self.path("vae"),
            ],
            "clip": ["dalle", "train_clip", "--image_text_folder", self.data],
        }[kind]
        start = time.perf_counter()
        if not self.path(kind).exists():
            output = ["--config", self.config, "--output_dir", self.folder]
            run(self.programs / program, *inputs, *output, *flags)
            self.seconds += time.perf_counter() - start
        return self.last_metrics(kind)

    def last_metrics(self, kind):
        lines = (self.folder / "logs" / kind / "metrics.jsonl").read_text().splitlines()
        return json.loads(lines[-1])

    def evaluate(self, kind, data, *flags):
        return json.loads(
            run("dalle", "evaluate", self.path(kind), "--image_text_folder", data, *flags)
        )

    def sample(self, prompts, count, *flags, name="outputs"):
        """Prompt by prompt."""
        outputs = self.folder / name
        run(
            *("generate", "--config", self.config, "--dalle_path", self.path("dalle")),
            *("--text", "|".join(prompts), "--num_images", count, "--batch_size", count),
            *("--outputs_dir", outputs, *flags),
        )
        folders = {path.read_text(): path.parent for path in outputs.glob("*/caption.txt")}
        return read_pictures(folders[text] / f"{n}.png" for text in prompts for n in range(count))
