"""Judges pictures of clothes with a classifier that learned from other pictures than the models."""

from pathlib import Path

import torch
from fashion_mnist import KINDS, PADDING, SIDE, read_idx
from torch import nn

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TRAINING_PICTURES = 20000  # the first; the classifier gets the other 40,000
PROMPTS = [f"a photo of {kind}" for kind in KINDS]
SAMPLES_A_PROMPT = 50
PROMPTED = torch.arange(len(KINDS)).repeat_interleave(SAMPLES_A_PROMPT)


def read_split(name):
    """Grey pictures [count, 1, 32, 32] in [0, 1], and their labels."""

    def read(file, shape):
        data = bytearray().join(read_idx(SOURCE / f"{name}-{file}-ubyte.gz", shape))
        return torch.frombuffer(data, dtype=torch.uint8).view(-1, *shape)

    pictures = read("images-idx3", (SIDE, SIDE)).unsqueeze(1) / 255
    return nn.functional.pad(pictures, [PADDING] * 4), read("labels-idx1", ()).long()


def train_classifier():
    torch.manual_seed(0)
    pictures, labels = (part[TRAINING_PICTURES:] for part in read_split("train"))
    layers = []
    for narrow, wide in (1, 16), (16, 32), (32, 64):
        layers += [
            nn.Conv2d(narrow, wide, 3, padding=1),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(wide),
            nn.ReLU(),
        ]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 64), nn.ReLU(), nn.Linear(64, 10))
    batches = [batch for _ in range(5) for batch in torch.randperm(len(labels)).split(128)]
    adam = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 5e-3, len(batches))
    for batch in batches:
        nn.functional.cross_entropy(model(pictures[batch]), labels[batch]).backward()
        adam.step()
        adam.zero_grad()
        schedule.step()
    return model.eval().requires_grad_(False)


class Judge:
    def __init__(self, folder):
        """Keeps its classifier in the folder."""
        path = folder / "classifier.pt"
        if not path.exists():
            torch.save(train_classifier(), path)
        self.model = torch.load(path, weights_only=False)
        self.real = self.features(read_split("t10k")[0])

    def features(self, pictures):
        return torch.cat([self.model[:-1](part) for part in pictures.mean(1, True).split(500)])

    def describe(self, pictures):
        """The pictures come prompt by prompt. The distance is to the 10,000 test pictures."""
        features = self.features(pictures)
        right = (self.model[-1](features).argmax(1) == PROMPTED).float().mean()
        ours, real = features.double().T.cov(), self.real.double().T.cov()
        overlap = torch.linalg.eigvals(ours @ real).real.clamp(min=0).sqrt().sum()
        shift = (features.mean(0) - self.real.mean(0)).square().sum()
        distance = shift + ours.trace() + real.trace() - 2 * overlap
        return f"{right:.1%} in the prompted class, Frechet distance {distance:.2f}"
