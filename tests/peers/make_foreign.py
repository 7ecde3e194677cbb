"""Writes tests/data/foreign: small files from the Python packages, with the results they give.
It also needs the package youtokentome, which has to be compiled."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import attr
import torch
import youtokentome
from dall_e import Decoder, Encoder, map_pixels, unmap_pixels
from peer import DATA
from safetensors.torch import save_file
from tokenizer_recipes import train_every_kind
from tokenizers import Tokenizer

FOLDER = DATA / "foreign"


def write_openai_vae():
    with attr.validators.disabled():  # they demand the published widths, or nearly
        sizes = dict(n_hid=4, n_blk_per_group=2, vocab_size=20, use_mixed_precision=False)
        encoder, decoder = Encoder(**sizes), Decoder(n_init=5, **sizes)
    for name, weight in [*encoder.named_parameters(), *decoder.named_parameters()]:
        weight.data *= 3 if "res_path" in name else 1  # so that the blocks matter
        weight.data += 0.1 * torch.randn_like(weight) if name.endswith(".b") else 0
    images = torch.rand(2, 3, 4, 4).repeat_interleave(8, 2).repeat_interleave(8, 3)
    tokens = encoder(map_pixels(images)).argmax(1)
    one_hot = torch.nn.functional.one_hot(tokens, 20).permute(0, 3, 1, 2).float()
    decoded = unmap_pixels(decoder(one_hot)[:, :3].sigmoid())
    torch.save(encoder, FOLDER / "openai_encoder.pkl")
    torch.save(decoder, FOLDER / "openai_decoder.pkl", _use_new_zipfile_serialization=False)
    results = {"images": images, "tokens": tokens.flatten(1), "decoded": decoded.contiguous()}
    save_file(results, FOLDER / "openai.expected.safetensors")


class Command:
    def __reduce__(self):
        return os.mkdir, ("the_pickle_was_run",)


def write_containers():
    numbers = torch.arange(24.0)
    content = {
        "tensors": {
            "view": numbers[5:].as_strided((2, 3), (1, 4)),
            "whole": torch.nn.Parameter(numbers),
            "odd": torch.tensor([1, 2, 3], dtype=torch.uint8),
            "half": torch.tensor(0.5, dtype=torch.half),
            "empty": torch.zeros(0, 2),
        },
        "args": argparse.Namespace(rate=0.25, count=-70000, huge=2**70, names={"a"}, on=True),
        argparse.Namespace: Command(),
    }
    for protocol in (2, 4):
        for container in ("zip", "legacy"):
            torch.save(
                content,
                FOLDER / f"{container}_{protocol}.pt",
                pickle_protocol=protocol,
                _use_new_zipfile_serialization=container == "zip",
            )


def write_tokenizers():
    rows = (DATA / "reference/token_ids.jsonl").read_text(encoding="utf-8").splitlines()
    captions = [json.loads(row)["text"] for row in rows] * 2
    texts = [*captions[: len(rows)], "a fish, catfish <x> [UNK] İ", "ЖЖЖ qq\u2581z ©©", ""]
    cases = []
    for name, description in train_every_kind(captions, vocabulary_size=300).items():
        tokenizer = Tokenizer.from_str(description)
        ids = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
        size = tokenizer.get_vocab_size()
        cases.append({"name": name, "type": "hug", "file": description, "size": size, "ids": ids})
    with tempfile.TemporaryDirectory() as temporary:
        corpus, model = Path(temporary) / "corpus", Path(temporary) / "model"
        corpus.write_text("\n".join(captions), encoding="utf-8")
        bpe = youtokentome.BPE.train(data=str(corpus), model=str(model), vocab_size=180)
        case = {"name": "YouTokenToMe", "type": "yttm", "file": model.read_text()}
        cases.append(case | {"size": bpe.vocab_size(), "ids": bpe.encode(texts)})
    (FOLDER / "tokenizers.json").write_text(json.dumps({"texts": texts, "cases": cases}))


torch.manual_seed(0)
write_openai_vae()
write_containers()
write_tokenizers()
