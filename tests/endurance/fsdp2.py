"""One rank of PyTorch's FSDP2 on Gloo, with the weights and the samples of a train_dalle run.

Usage: fsdp2.py CHECKPOINT SAMPLES STEPS mkl|onednn. Rank 0 prints each step's loss and seconds.
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
from safetensors import safe_open
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.nn import functional as F

sys.path.append(str(Path(__file__).parents[1] / "benchmarks/speed"))
import onednn

checkpoint, samples, steps, library = sys.argv[1:]
linear = {"mkl": F.linear, "onednn": onednn.linear}[library]


class Half(nn.Module):
    """Attention, or without heads a GEGLU feed-forward network."""

    def __init__(self, dim, heads=0):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(dim)
        self.input = nn.Linear(dim, (3 if heads else 8) * dim, bias=not heads)
        self.output = nn.Linear(dim if heads else 4 * dim, dim)
        self.scale = nn.Parameter(torch.empty(dim))

    def forward(self, x):
        y = linear(self.norm(x), self.input.weight, self.input.bias)
        if self.heads:
            qkv = y.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            y = F.scaled_dot_product_attention(*qkv, is_causal=True).transpose(1, 2).flatten(2)
        else:
            value, gate = y.chunk(2, 2)
            y = value * F.gelu(gate)
        return x.addcmul(linear(y, self.output.weight, self.output.bias), self.scale)


class Block(nn.Module):
    def __init__(self, dim, heads):
        super().__init__()
        self.attention, self.feed_forward = Half(dim, heads), Half(dim)

    def forward(self, x):
        return self.feed_forward(self.attention(x))


class Dalle(nn.Module):
    def __init__(self, weights, depth, heads):
        super().__init__()
        for name in "text_positions", "image_rows", "image_columns":
            setattr(self, name, nn.Parameter(torch.empty(weights[name].shape)))
        for side in "text", "image":
            classes, dim = weights[f"{side}_head.weight"].shape
            setattr(self, f"{side}_embedding", nn.Embedding(classes, dim))
            setattr(self, f"{side}_head", nn.Linear(dim, classes))
        self.layers = nn.Sequential(*(Block(dim, heads) for _ in range(depth)))
        self.final_norm = nn.LayerNorm(dim)

    def forward(self, text, image):
        length = text.size(1)
        padding = torch.arange(length) + self.text_head.out_features - length
        text = torch.where(text == 0, padding, text)
        words = self.text_embedding(F.pad(text, (1, 0))) + self.text_positions
        places = (self.image_rows[:, None] + self.image_columns).flatten(0, 1)
        cells = (self.image_embedding(image) + places)[:, :-1]
        hidden = self.final_norm(self.layers(torch.cat([words, cells], 1)))
        text_loss = F.cross_entropy(self.text_head(hidden[:, :length]).mT, text)
        return (text_loss + 7 * F.cross_entropy(self.image_head(hidden[:, length:]).mT, image)) / 8


def load_model():
    with safe_open(checkpoint, "pt") as file:
        settings = json.loads(file.metadata()["transformer"])
        weights = {
            name.removeprefix("transformer."): file.get_tensor(name)
            for name in file.keys()  # noqa: SIM118
            if name.startswith("transformer.")
        }
    with torch.device("meta"):
        model = Dalle(weights, int(settings["depth"]), int(settings["heads"]))
    model.load_state_dict(weights, assign=True)
    return model


distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
model = load_model()
mesh = distributed.init_device_mesh("cpu", (ranks,))
for block in model.layers:
    fully_shard(block, mesh=mesh)
fully_shard(model, mesh=mesh)
for block, following in zip(model.layers, model.layers[1:], strict=False):
    block.set_modules_to_forward_prefetch([following])
adam = torch.optim.AdamW(model.parameters(), 3e-4, weight_decay=0, fused=True)
text, image = (torch.tensor(rows).chunk(ranks)[rank] for rows in json.loads(samples))

for _ in range(int(steps)):
    start = time.monotonic()
    loss = model(text, image)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.5, foreach=True)
    adam.step()
    adam.zero_grad()
    loss = loss.detach() / ranks
    distributed.all_reduce(loss)
    if rank == 0:
        print(json.dumps([loss.item(), time.monotonic() - start]), flush=True)
distributed.barrier()
os._exit(0)  # its orderly end sometimes aborts
