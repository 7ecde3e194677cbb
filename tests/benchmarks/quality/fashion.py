"""configs/fashion.yaml beside DALLE-pytorch, for the same time on the same 20,000 pictures."""

import argparse
import itertools
import time
from pathlib import Path

import runs
import torch
from fashion_judge import (
    PROMPTED,
    PROMPTS,
    SAMPLES_A_PROMPT,
    SOURCE,
    TRAINING_PICTURES,
    Judge,
    read_split,
)
from fashion_mnist import convert
from peer import DALLE, DiscreteVAE
from torchvision.utils import save_image

TEST_PICTURES = 2000


def write_data(folder):
    for name, split, count in ("data", "train", TRAINING_PICTURES), ("test", "t10k", TEST_PICTURES):
        if not (folder / name).exists():
            convert(SOURCE, folder / name, count, split)


def train_for(seconds, model, loss_of):
    adam = torch.optim.Adam([x for x in model.parameters() if x.requires_grad], 1e-3)
    end = time.perf_counter() + seconds
    passes = (torch.randperm(TRAINING_PICTURES).split(32) for _ in itertools.count())
    for step, batch in enumerate(itertools.chain.from_iterable(passes)):
        if time.perf_counter() > end:
            return step
        loss_of(batch).backward()
        adam.step()
        adam.zero_grad()


def run_peer(judge, folder):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    grey, labels = read_split("train")
    pictures = grey[:TRAINING_PICTURES].repeat(1, 3, 1, 1)
    words = sorted(set(" ".join(PROMPTS).split()))
    text = torch.tensor([([words.index(w) + 1 for w in p.split()] + [0] * 8)[:8] for p in PROMPTS])
    vae = DiscreteVAE(
        32, num_tokens=256, codebook_dim=32, num_layers=2, num_resnet_blocks=1, hidden_dim=32
    )
    steps = [train_for(100, vae, lambda batch: vae(pictures[batch], return_loss=True, temp=1))]
    shape = dict(dim=128, depth=3, heads=4, dim_head=32, shift_tokens=True, rotary_emb=True)
    model = DALLE(vae=vae, num_text_tokens=len(words) + 1, text_seq_len=8, **shape)
    steps.append(
        train_for(
            200, model, lambda batch: model(text[labels[batch]], pictures[batch], return_loss=True)
        )
    )
    with torch.no_grad():
        test = read_split("t10k")[0][:TEST_PICTURES].repeat(1, 3, 1, 1)
        tokens = vae.get_codebook_indices(test)
        error = (((vae.decode(tokens) + 1) / 2).clamp(0, 1) - test).square().mean()
        parts = [model.generate_images(part, filter_thres=0) for part in text[PROMPTED].split(50)]
        samples = ((torch.cat(parts) + 1) / 2).clamp(0, 1)
    save_image(samples[:: SAMPLES_A_PROMPT // 10], folder / "peer.png", nrow=10)
    print(f"DALLE-pytorch, 100 + 200 s, {steps[0]} + {steps[1]} steps")
    print(
        f"  {-10 * error.log10():.1f} dB, {len(tokens.unique())} codes; {judge.describe(samples)}"
    )


def run_ours(judge, folder, budget):
    ours = runs.Run("fashion", folder / "data", folder / budget)
    seconds = zip(("vae", "dalle"), budget.split("+"), strict=True)
    steps = [ours.train(kind, "--max_time", limit)["step"] for kind, limit in seconds]
    print(
        f"Ours, {budget} s ({ours.seconds:.0f} s from start to exit), {steps[0]} + {steps[1]} steps"
    )
    scores = ours.evaluate("vae", folder / "test")
    print(f"  {scores['psnr']:.1f} dB, {scores['codes_used']:.0f} codes")
    print(f"  guided: {judge.describe(ours.sample(PROMPTS, SAMPLES_A_PROMPT))}")
    unguided = ours.sample(PROMPTS, SAMPLES_A_PROMPT, "--cond_scale", 1, name="unguided")
    print(f"  unguided: {judge.describe(unguided)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=runs.ROOT / "runs/quality")
    parser.add_argument("budgets", nargs="*", default=["peer", "100+200", "18+32"])
    arguments = parser.parse_args()
    write_data(arguments.folder)
    judge = Judge(arguments.folder)
    grey, labels = (part[:TRAINING_PICTURES] for part in read_split("train"))
    real = torch.cat([grey[labels == kind][:SAMPLES_A_PROMPT] for kind in range(len(PROMPTS))])
    print(f"Real pictures: {judge.describe(real)}")
    for budget in arguments.budgets:
        if budget == "peer":
            run_peer(judge, arguments.folder)
        else:
            run_ours(judge, arguments.folder, budget)


if __name__ == "__main__":
    main()
