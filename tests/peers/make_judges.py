"""Writes tests/data/judges: a narrow LPIPS and a tiny CLIP, with the Python packages' results."""

import json
from types import SimpleNamespace
from unittest import mock

import lpips
import torch
from judges import clip_ids, similarity
from peer import DATA
from safetensors.torch import save_file
from torch import nn
from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel

FOLDER = DATA / "judges"


def pictures():
    coarse = nn.functional.interpolate(torch.rand(3, 3, 6, 6), 24, mode="bilinear")
    return (coarse * 255).byte()


def narrow_lpips():
    layers, width = [], 3
    for length, wider in zip((2, 2, 3, 3, 3), (4, 6, 8, 16, 16), strict=True):
        for _ in range(length):
            layers += [nn.Conv2d(width, wider, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
            width = wider
        layers.append(nn.MaxPool2d(2))
    vgg = nn.ModuleDict({"features": nn.Sequential(*layers)})
    with mock.patch("torchvision.models.vgg16", lambda **_: SimpleNamespace(features=vgg.features)):
        model = lpips.LPIPS(net="vgg", pretrained=False, verbose=False)
    for layer, width in zip(model.lins, (4, 6, 8, 16, 16), strict=True):
        layer.model[1].weight = nn.Parameter(torch.rand(1, width, 1, 1))
    (FOLDER / "lpips").mkdir(parents=True, exist_ok=True)
    save_file(vgg.state_dict(), FOLDER / "lpips/model.safetensors")
    weights = {
        f"lin{n}.model.1.weight": lin.model[1].weight.data for n, lin in enumerate(model.lins)
    }
    torch.save(weights, FOLDER / "lpips/vgg.pth")
    return model


def tiny_clip(ids):
    tower = dict(hidden_size=8, intermediate_size=12, num_hidden_layers=2, num_attention_heads=2)
    config = CLIPConfig(
        text_config=tower | dict(max_position_embeddings=9),
        vision_config=tower | dict(image_size=16, patch_size=4, hidden_act="gelu"),
        projection_dim=6,
    )
    model = CLIPModel(config).eval()
    for weight in model.parameters():
        weight.data = (torch.randn_like(weight) / 2).half().float()
    # Zeros take no room in git.
    table = model.text_model.embeddings.token_embedding.weight.data
    table[~torch.isin(torch.arange(len(table)), ids)] = 0
    (FOLDER / "clip").mkdir(parents=True, exist_ok=True)
    weights = {name: weight.half() for name, weight in model.state_dict().items()}
    save_file(weights, FOLDER / "clip/model.safetensors")
    (FOLDER / "clip/config.json").write_text(json.dumps(config.to_diff_dict(), indent=1) + "\n")
    return model


@torch.no_grad()
def main():
    torch.manual_seed(0)
    left, right = pictures(), pictures()
    right = right // 4 + left // 4 * 3
    ids = clip_ids(["a red circle", "", "two Blue squares."])
    clip = tiny_clip(ids)

    def seen(images):
        processor = CLIPImageProcessor(size=16, crop_size=16)
        return clip(ids, processor(list(images), return_tensors="pt").pixel_values)

    fitting = seen(left[:, :, :16, :16])
    expected = {
        "pictures": left,
        "others": right,
        "lpips": narrow_lpips()(left / 255, right / 255, normalize=True).flatten(),
        "ssim": similarity(left / 255, right / 255),
        "text_embeds": fitting.text_embeds,
        "logits": fitting.logits_per_text,
        "resized_embeds": seen(left).image_embeds,
    }
    save_file({n: x.contiguous() for n, x in expected.items()}, FOLDER / "expected.safetensors")


main()
