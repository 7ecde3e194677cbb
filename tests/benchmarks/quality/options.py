"""Changes one thing at a time in a preset, and trains for the same number of steps.

Variants are compared on validation pictures, which come from the training data. Only the preset
and the best variant are then measured on the test pictures.
"""

import argparse
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import runs
import torch
from fashion import write_data
from peer import read_pictures
from torchvision.utils import save_image

# What the Fashion-MNIST variants differ from: the preset, less its decoder and its extra options.
PLAIN_TOKENIZER = """--model fsq --num_tokens 256 --num_res_blocks 2 --decoder_res_blocks 2
    --l1_loss=false --clamp_loss=false"""
PLAIN_TRANSFORMER = "--codebook_init=false --pooled_text=false --token_noise 0"
CONSTANT = "--lr_schedule constant"
TOKENIZERS = [
    "",
    "--optimizer adamw",
    "--model evqvae --emb_dim 8",
    "--model evqvae --emb_dim 8 --revive_below 0",
    "--model evqvae --emb_dim 8 --normalise_codes",
    "--model vqvae --emb_dim 8 --normalise_codes",
    "--model vqvae2 --emb_dim 8",
    "--model gvqvae --emb_dim 32 --temp_anneal_steps 600 --temp_min 0.2",
    "--logit_laplace",
]
RECIPE = [
    "",
    "--seed 1",
    "--optimizer adamw",
    "--optimizer adamw --learning_rate 0.003",
    "--qk_norm=false",
    "--learning_rate 0.04",
    "--learning_rate 0.04 --qk_norm=false",
    "--zero_init=false",
    "--ema_decay 0.99",
    CONSTANT,
    f"{CONSTANT} --ema_decay 0.99",
]
BPE_DROPOUT = ["--bpe_dropout 0", "--bpe_dropout 0.1"]
PADDING = ["--text_seq_len 256", "--text_seq_len 256 --skip_padding=false"]
ADVERSARIAL = ["", "--disc_weight 0.8"]
PERCEPTUAL = ["", "--lpips_weight 0.1"]


class Splits(NamedTuple):
    validation: list  # the data arguments of dalle evaluate
    test: Path


def describe(scores, names):
    return ", ".join(f"{name} {scores[name]:.4g}" for name in names.split())


def compare(base, kind, splits, steps, variants, names, *common, measuring=()):
    """The first of `names` picks the best variant. Transformers use the base's image tokenizer."""
    print(f"{base.preset}, {kind}, {steps} steps, on the validation split")
    deciding = names.split()[0]
    trained, errors = {}, {}
    length = ["--schedule_by_time=false", "--schedule_steps", steps, "--max_steps", steps]
    for flags in variants:
        run = runs.Run(base.preset, base.data, base.folder / f"{kind} {steps} {flags}".strip())
        start = ["--vae_path", base.path("vae")] if kind == "dalle" else []
        run.train(kind, *length, "--max_time", 9999, *start, *common, *flags.split())
        scores = run.evaluate(kind, *splits.validation, *measuring)
        trained[flags] = run
        errors[flags] = -scores[deciding] if deciding == "psnr" else scores[deciding]
        took = f"{run.seconds:.0f} s" if run.seconds else "trained earlier"
        print(f"  {flags or 'the preset'}: {describe(scores, names)}, {took}")
    for flags in dict.fromkeys([variants[0], min(errors, key=errors.get)]):
        scores = trained[flags].evaluate(kind, splits.test, *measuring)
        print(f"  on the test split, {flags or 'the preset'}: {describe(scores, names)}")


def fashion(folder):
    write_data(folder)
    # Not the run's own --val_fraction, which a variant with another seed would change.
    splits = Splits([folder / "validation"], folder / "test")
    return runs.Run("fashion", folder / "data", folder / "plain"), splits


def emoji(folder):
    """A tenth is the test split. The preset holds out a tenth of the rest for validation."""
    data, test = folder / "emoji_data", folder / "emoji_test"
    if not test.exists():
        subprocess.run(["/usr/bin/python3", runs.ROOT / "scripts/draw_emoji.py", data], check=True)
        test.mkdir()
        pictures = sorted(data.glob("*.png"))
        torch.manual_seed(0)
        for index in torch.randperm(len(pictures))[: len(pictures) // 10]:
            for suffix in ".png", ".txt":
                shutil.move(pictures[index].with_suffix(suffix), test)
    base = runs.Run("emoji", data, folder / "emoji")
    base.train("vae")
    return base, Splits([data, "--held_out"], test)


def tokenizers(folder):
    base, splits = fashion(folder)
    names = "psnr codes_used codebook_perplexity"
    compare(base, "vae", splits, 1000, TOKENIZERS, names, *PLAIN_TOKENIZER.split())


def recipe(folder):
    base, splits = fashion(folder)
    base.train("vae", *PLAIN_TOKENIZER.split())
    compare(base, "dalle", splits, 600, RECIPE, "val_image_loss", *PLAIN_TRANSFORMER.split())


def captions(folder):
    base, splits = emoji(folder)
    small = ["--dim", 64, "--heads", 2, "--ff_dim", 160, "--batch_size", 16]
    compare(base, "dalle", splits, 3000, BPE_DROPOUT, "val_image_loss caption_gain", *small)
    compare(base, "dalle", splits, 500, PADDING, "val_image_loss caption_gain", *small)


def losses(folder):
    base, splits = emoji(folder)
    common = ["--init_from", base.path("vae"), "--learning_rate", 1e-3, "--batch_size", 8]
    common += ["--disc_start", 0, "--disc_dim", 32, "--disc_layers", 2]
    for steps, variants in (2000, ADVERSARIAL), (400, PERCEPTUAL):
        compare(
            base, "vae", splits, steps, variants, "lpips psnr ssim", *common, measuring=["--lpips"]
        )


def reranking(folder):
    """The judge is the distance from the real emoji, which neither model has seen."""
    base, splits = emoji(folder)
    base.train("dalle")
    base.train("clip")
    files = sorted(splits.test.glob("*.txt"))[::3]
    prompts = [file.read_text().strip() for file in files]
    real = read_pictures(file.with_suffix(".png") for file in files).unsqueeze(1)
    ranked = base.sample(prompts, 16, "--clip", base.path("clip")).unflatten(0, (-1, 16))
    psnr = -10 * (ranked - real).square().mean((2, 3, 4)).log10()
    gain = psnr[:, 0] - psnr.mean(1)
    print(f"Reranking 16 samples of {len(prompts)} unseen names, by PSNR from the real emoji")
    print(f"  best {psnr[:, 0].mean():.2f}, mean {psnr.mean():.2f}, worst {psnr[:, -1].mean():.2f}")
    print(
        f"  gain {gain.mean():.2f} dB, with a standard error of {gain.std() / len(gain) ** 0.5:.2f}"
    )
    rows = torch.cat([real, ranked[:, [0, -1]]], 1)[::6].transpose(0, 1)
    save_image(rows.flatten(0, 1), folder / "reranking.png", nrow=rows.size(1))


COMPARISONS = {each.__name__: each for each in (tokenizers, recipe, captions, losses, reranking)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--folder", type=Path, default=runs.ROOT / "runs/quality")
parser.add_argument("names", nargs="*", default=COMPARISONS, help=", ".join(COMPARISONS))
arguments = parser.parse_args()
for name in arguments.names:
    COMPARISONS[name](arguments.folder)
