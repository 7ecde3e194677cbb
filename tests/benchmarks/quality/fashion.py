"""configs/fashion.yaml beside DALLE-pytorch, for the same time on the same 20,000 pictures.

Both have 8 x 8 tokens. PSNR and the codes used are for 2,000 test pictures, and
fashion_scorer.py scores 500 samples. Our guidance is the one with the lowest Frechet distance to
the validation split, among those that get 92% of the classes right, if any does. The reported
samples have another seed. With --baseline, an earlier release trains its own preset too.

DALLE-pytorch has a VAE of 256 codes, 2 layers, 1 residual block and widths of 32, and a transformer
of width 128, depth 3 and 4 heads, with token shift and rotary positions. It trains with Adam at
1e-3 in batches of 32, and samples without top-k or guidance, like our unguided samples.
"""

import argparse
import itertools
import time
from pathlib import Path

import runs
import torch
from fashion_mnist import convert
from fashion_scorer import (
    PROMPTED,
    PROMPTS,
    SAMPLES_A_PROMPT,
    SOURCE,
    TRAINING_PICTURES,
    Scorer,
    read_split,
    read_validation,
)
from peer import DALLE, DiscreteVAE
from torchvision.utils import save_image

MEASURED_PICTURES = 2000  # of the validation split, and of the test split
CONSTANT_GUIDANCE, RISING_GUIDANCE = (
    [f"--cond_ramp {ramp} --cond_scale {x} --temperature {t}" for x in scales for t in (0.9, 1)]
    for ramp, scales in ((0, (1.5, 2, 2.5)), (1, (3, 4, 5)))
)
UNGUIDED = "--cond_scale 1 --temperature 1"
LEAST_ACCURACY = 0.92


def write_data(folder):
    if not (folder / "data").exists():
        convert(SOURCE, folder / "data", TRAINING_PICTURES)
    if not (folder / "test").exists():
        convert(SOURCE, folder / "test", MEASURED_PICTURES, "t10k")
    if not (validation := folder / "validation").exists():
        validation.mkdir()
        pictures, labels = read_validation()
        for index in range(MEASURED_PICTURES):
            save_image(pictures[index], validation / f"{index:05}.png")
            (validation / f"{index:05}.txt").write_text(f"{PROMPTS[labels[index]]}\n")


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


def run_peer(scorer, folder):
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
        test = read_split("t10k")[0][:MEASURED_PICTURES].repeat(1, 3, 1, 1)
        tokens = vae.get_codebook_indices(test)
        error = (((vae.decode(tokens) + 1) / 2).clamp(0, 1) - test).square().mean()
        parts = [model.generate_images(part, filter_thres=0) for part in text[PROMPTED].split(50)]
        samples = ((torch.cat(parts) + 1) / 2).clamp(0, 1)
    save_image(samples[:: SAMPLES_A_PROMPT // 10], folder / "peer.png", nrow=10)
    print(f"DALLE-pytorch, 100 + 200 s, {steps[0]} + {steps[1]} steps")
    print(
        f"  {-10 * error.log10():.1f} dB, {len(tokens.unique())} codes; {scorer.describe(samples)}"
    )


def sample(ours, guidance, *flags, name="outputs"):
    return ours.sample(PROMPTS, SAMPLES_A_PROMPT, *guidance.split(), *flags, name=name)


def choose_guidance(scorer, ours, choices):
    ranks = {}
    for guidance in choices:
        pictures = sample(ours, guidance, "--seed", 1, name="choosing")
        accuracy, distance = scorer.accuracy(pictures), scorer.validation_distance(pictures)
        print(f"  validation, {guidance}: {accuracy:.1%}, Frechet distance {distance:.1f}")
        ranks[guidance] = (-min(accuracy, LEAST_ACCURACY), distance)
    return min(ranks, key=ranks.get)


def run_ours(scorer, folder, budget, baseline=None):
    name = f"baseline {budget}" if baseline else budget
    ours = runs.Run("fashion", folder / "data", folder / name, baseline or runs.ROOT)
    seconds = zip(("vae", "dalle"), budget.split("+"), strict=True)
    steps = [ours.train(kind, "--max_time", limit)["step"] for kind, limit in seconds]
    print(f"{name} s ({ours.seconds:.0f} s from start to exit), {steps[0]} + {steps[1]} steps")
    scores = ours.evaluate("vae", folder / "test")
    print(f"  {scores['psnr']:.1f} dB, {scores['codes_used']:.0f} codes")
    print(f"  unguided: {scorer.describe(sample(ours, UNGUIDED, name='unguided'))}")
    # The first release has no --cond_ramp, but its models can be sampled with one.
    for choices in CONSTANT_GUIDANCE, RISING_GUIDANCE:
        guidance = choose_guidance(scorer, ours, choices)
        print(f"  {guidance}: {scorer.describe(sample(ours, guidance))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=runs.ROOT / "runs/quality")
    parser.add_argument("--baseline", type=Path, help="a built checkout of an earlier release")
    parser.add_argument("budgets", nargs="*", default=["peer", "100+200", "18+32"])
    arguments = parser.parse_args()
    write_data(arguments.folder)
    scorer = Scorer(arguments.folder)
    grey, labels = (part[:TRAINING_PICTURES] for part in read_split("train"))
    real = torch.cat([grey[labels == kind][:SAMPLES_A_PROMPT] for kind in range(len(PROMPTS))])
    print(f"Real pictures: {scorer.describe(real)}")
    for budget in arguments.budgets:
        if budget == "peer":
            run_peer(scorer, arguments.folder)
            continue
        if arguments.baseline:
            run_ours(scorer, arguments.folder, budget, arguments.baseline)
        run_ours(scorer, arguments.folder, budget)


if __name__ == "__main__":
    main()
