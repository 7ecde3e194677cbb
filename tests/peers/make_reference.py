"""Writes tests/data/dalle_pytorch.safetensors: tiny DALLE-pytorch 1.6.6 models under our parameter
names, with the results and gradients that the Python package computes from them."""

import re
from unittest import mock

import torch
import xxhash
from peer import DALLE, DATA, DiscreteVAE
from safetensors.torch import save_file

TEXT_CLASSES = 20 + 6
VAE_NAMES = {
    r"codebook\.weight": "codebook",
    r"encoder\.([01])\.0": r"encoder.down.\1",
    r"(encoder\.2|decoder\.1)\.net": lambda match: match[1][:7] + ".blocks.0",
    r"blocks\.0\.([024])": lambda match: "blocks.0."
    + ["first", "second", "mix"][int(match[1]) // 2],
    r"encoder\.3": "encoder.to_logits",
    r"decoder\.0": "decoder.from_codes",
    r"decoder\.([23])\.0": lambda match: f"decoder.up.{int(match[1]) - 2}",
    r"decoder\.4": "decoder.to_pixels",
}
TRANSFORMER_NAMES = {
    r"\.fn": "",
    r"transformer\.layers\.layers\.(\d)\.0": r"layers.\1.attention",
    r"transformer\.layers\.layers\.(\d)\.1": r"layers.\1.feed_forward",
    r"to_qkv|net\.0": "input",
    r"to_out\.0|net\.3": "output",
    r"text_pos_emb\.weight": "text_positions",
    r"image_pos_emb\.weights.0": "image_rows",
    r"image_pos_emb\.weights.1": "image_columns",
    r"_emb\.": "_embedding.",
    r"to_logits\.0": "final_norm",
}


def renamed(prefix, model, names, value=lambda parameter: parameter):
    tensors = {}
    for name, parameter in model.named_parameters():
        if name.startswith("vae."):
            continue
        for pattern, replacement in names.items():
            name = re.sub(pattern, replacement, name)
        tensor = value(parameter)
        if name.startswith("to_logits.1"):
            tensors[prefix + name.replace("to_logits.1", "text_head")] = tensor[:TEXT_CLASSES]
            tensors[prefix + name.replace("to_logits.1", "image_head")] = tensor[TEXT_CLASSES:]
        else:
            tensors[prefix + name] = tensor.squeeze() if names is TRANSFORMER_NAMES else tensor
    return tensors


def random_word(key, counter):
    word = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def our_exponential_noise(tensor, *_arguments, **_keywords):
    """Stands in for Tensor.exponential_, with the draws that our VAE makes for NoiseKey{}."""
    batch, codes, height, width = tensor.shape
    seed = random_word(xxhash.xxh64_intdigest(b"gumbel"), 0)
    steps = [
        [random_word(random_word(seed, row), index) >> 41 for index in range(tensor[0].numel())]
        for row in range(batch)
    ]
    uniform = (torch.tensor(steps) + 0.5) / 2**23
    return -uniform.log().view(batch, height, width, codes).permute(0, 3, 1, 2)


def make_vae(channels, **loss):
    return DiscreteVAE(
        image_size=32,
        num_tokens=12,
        codebook_dim=6,
        num_layers=2,
        num_resnet_blocks=1,
        hidden_dim=5,
        channels=channels,
        **loss,
    )


def vae_case(prefix, vae):
    with torch.no_grad():
        for parameter in vae.encoder.parameters():
            parameter *= 3  # so that the tokens vary
    pixels = torch.rand(2, vae.channels, 32, 32)
    with mock.patch.object(torch.Tensor, "exponential_", our_exponential_noise):
        loss = vae(pixels, return_loss=True, temp=0.7)
    loss.backward()
    tokens = vae.get_codebook_indices(pixels)
    decoded = vae.decode(tokens)
    decoded[:, :3] = (decoded[:, :3] + 1) / 2
    results = {"pixels": pixels, "loss": loss, "tokens": tokens, "decoded": decoded.clamp(0, 1)}
    return {
        **{prefix + name: tensor for name, tensor in results.items()},
        **renamed(prefix + "weight.", vae, VAE_NAMES),
        **renamed(prefix + "grad.", vae, VAE_NAMES, lambda parameter: parameter.grad),
    }


def transformer_case(prefix):
    dalle = DALLE(
        dim=12,
        vae=make_vae(3),
        num_text_tokens=20,
        text_seq_len=6,
        depth=4,
        heads=3,
        dim_head=5,
        attn_types=("full", "axial_row", "axial_col", "conv_like"),
        shift_tokens=False,
        rotary_emb=False,
    )
    with torch.no_grad():
        for name, parameter in dalle.named_parameters():
            if parameter.squeeze().dim() == 1 and not name.startswith("vae."):
                parameter += 0.5 * torch.randn_like(parameter)
    text = torch.tensor([[3, 19, 7, 0, 0, 0], [5, 1, 1, 2, 9, 4]])
    tokens = torch.randint(12, (2, 64))
    logits = dalle(text, tokens)
    loss = dalle(text, tokens, return_loss=True)
    loss.backward()
    results = {
        "text": text,
        "image_tokens": tokens,
        "text_logits": logits[:, :6, :TEXT_CLASSES],
        "image_logits": logits[:, 6:, TEXT_CLASSES:],
        "loss": loss,
    }
    return {
        **{prefix + name: tensor for name, tensor in results.items()},
        **renamed(prefix + "weight.", dalle, TRANSFORMER_NAMES),
        **renamed(prefix + "grad.", dalle, TRANSFORMER_NAMES, lambda parameter: parameter.grad),
    }


torch.manual_seed(0)
everything = {
    **vae_case("plain_vae.", make_vae(3)),
    **vae_case(
        "optioned_vae.",
        make_vae(4, smooth_l1_loss=True, straight_through=True, kl_div_loss_weight=0.001),
    ),
    **transformer_case("transformer."),
    **vae_case("reinmax_vae.", make_vae(3, straight_through=True, reinmax=True)),
}
save_file(
    {name: tensor.detach().contiguous().clone() for name, tensor in everything.items()},
    DATA / "dalle_pytorch.safetensors",
)
