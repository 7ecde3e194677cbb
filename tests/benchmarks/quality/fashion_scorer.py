"""Judges pictures of clothes with a classifier that learned from other pictures than the models.

Fashion-MNIST's training split has 60,000 pictures. The models train on the first 20,000, and the
classifier on the other 40,000. The last 10,000, which no model sees, are the validation split, on
which settings are chosen. The test split is only for reporting. The Frechet distance is taken in
the classifier's 64 features.
"""

from pathlib import Path

import torch
from fashion_mnist import KINDS, PADDING, SIDE, read_idx
from torch import nn

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TRAINING_PICTURES = 20000
VALIDATION_PICTURES = 10000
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


def read_validation():
    return tuple(part[-VALIDATION_PICTURES:] for part in read_split("train"))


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


def frechet_distance(features, real_features):
    ours, real = features.double().T.cov(), real_features.double().T.cov()
    overlap = torch.linalg.eigvals(ours @ real).real.clamp(min=0).sqrt().sum()
    shift = (features.mean(0) - real_features.mean(0)).square().sum()
    return float(shift + ours.trace() + real.trace() - 2 * overlap)


class Scorer:
    def __init__(self, folder):
        """Keeps its classifier in the folder."""
        path = folder / "classifier.pt"
        if not path.exists():
            torch.save(train_classifier(), path)
        self.model = torch.load(path, weights_only=False)
        self.validation = self.features(read_validation()[0])
        self.test = self.features(read_split("t10k")[0])

    def features(self, pictures):
        return torch.cat([self.model[:-1](part) for part in pictures.mean(1, True).split(500)])

    def validation_distance(self, pictures):
        return frechet_distance(self.features(pictures), self.validation)

    def accuracy(self, pictures):
        """The pictures come prompt by prompt."""
        right = self.model[-1](self.features(pictures)).argmax(1) == PROMPTED
        return int(right.sum()) / len(right)

    def describe(self, pictures):
        """The distance is to the 10,000 test pictures."""
        distance = frechet_distance(self.features(pictures), self.test)
        return (
            f"{self.accuracy(pictures):.1%} in the prompted class, Frechet distance {distance:.2f}"
        )
