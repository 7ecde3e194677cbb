"""The peers' side of the speed benchmark. contenders.py describes the exchange."""

import json
import sys
import time
from pathlib import Path
from unittest import mock

import best_pytorch
import torch
from contenders import read_results
from peer import DALLE, DiscreteVAE
from torch.nn import functional as F

request = json.loads(sys.argv[1])
work, peer, device = request["work"], request["peer"], request["device"]
folder = Path(request["folder"])
inputs = {name: x.to(device) for name, x in torch.load(folder / "inputs.pt").items()}
narrow = request["precision"] == "bf16"


def autocast():
    return torch.autocast(device, torch.bfloat16, enabled=narrow)


def our_result(name):
    return read_results(folder / "ours.pt")[name].to(device)


def load_model():
    model = DiscreteVAE(**work["vae"], kl_div_loss_weight=work.get("kl", 0))
    if "model" in work:
        model = DALLE(vae=model, **work["model"])
    model.load_state_dict(torch.load(folder / "model.pt", mmap=True)["weights"])
    return model.to(device)


def pixels():
    """With the channels first in memory, as DALLE-pytorch's loader has them, or else last."""
    batch = inputs["pictures"].permute(0, 3, 1, 2) / 255
    return batch.contiguous() if peer == "shipped" else batch


def training_step(model, loss_of):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(weights, work["rate"])

    def update_as_shipped():
        if work["clip"]:
            torch.nn.utils.clip_grad_norm_(weights, work["clip"])
        adam.step()
        adam.zero_grad()

    update = update_as_shipped
    if peer == "best":
        update = best_pytorch.fused_update(weights, work["rate"], work["clip"])

    def step(*arguments):
        with autocast():
            loss = loss_of(*arguments)
        loss.backward()
        update()
        return loss.detach()

    return step


def train_dalle():
    model, flags = load_model(), {"return_loss": True}
    if peer == "best":
        model = best_pytorch.BestDalle(model, work["model"], request["variant"].get("compiled"))
        flags = {}

    def loss_of():
        return model(inputs["text"], inputs["tokens"] if "tokens" in inputs else pixels(), **flags)

    step = training_step(model, loss_of)
    return step, {"losses": torch.stack([step(), step()])}


def train_vae():
    vae = load_model()
    if peer == "best":
        vae.to(memory_format=torch.channels_last)

    def loss_of(noise=None):
        if peer == "best":
            return best_pytorch.vae_loss(vae, pixels(), work["kl"], noise)
        if noise is None:
            return vae(pixels(), return_loss=True, temp=1)
        noise = noise.permute(0, 3, 1, 2)
        with mock.patch.object(F, "gumbel_softmax", lambda x, **_: (x + noise).softmax(1)):
            return loss_of()

    step = training_step(vae, loss_of)
    return step, {"losses": torch.stack([step(our_result("noise")) for _ in range(2)])}


@torch.no_grad()
def sample():
    model, text, tokens = load_model().eval(), inputs["text"], inputs["tokens"]
    with autocast():
        if peer == "cached":
            # Without guidance, the package forgets to pass its cache on.
            model.forward_with_cond_scale = lambda *x, cond_scale, cache: model(*x, cache=cache)
            cache, cells = {}, range(tokens.size(1))
            logits = torch.cat([model(text, tokens[:, :n], cache=cache)[0, -1:] for n in cells])
        else:
            logits = model(text, tokens)[0, text.size(1) :]

    def generate():
        with torch.inference_mode(), autocast():
            model.generate_images(text, filter_thres=0.9, use_cache=peer == "cached").cpu()

    picture = ((model.vae.decode(tokens) + 1) / 2).clamp(0, 1)
    return generate, {"logits": logits[:, model.num_text_tokens :], "pixels": picture}


def attention():
    qkv = inputs["qkv"].to(torch.bfloat16 if narrow else torch.float32)
    upstream = qkv[:, :, 0].flip(1).transpose(1, 2).contiguous()
    parts = [part.contiguous().requires_grad_() for part in qkv.permute(2, 0, 3, 1, 4)]
    mask = our_result("mask").bool()
    attend, flags = F.scaled_dot_product_attention, {"attn_mask": mask}
    if peer == "flex":
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        blocks = create_block_mask(lambda _b, _h, q, k: mask[q, k], None, None, *mask.shape)
        attend, flags = torch.compile(flex_attention), {"block_mask": blocks}
    output = attend(*parts, **flags)
    gradient = torch.stack(torch.autograd.grad(output, parts, upstream))[:, 0].permute(2, 0, 1, 3)
    if peer == "causal" or work["pattern"] == "full":
        flags = flags if peer == "flex" else {"is_causal": True}
    results = {"output": output[0].transpose(0, 1), "gradient": gradient}
    return lambda: torch.autograd.grad(attend(*parts, **flags), parts, upstream), results


torch.set_flush_denormal(True)
tasks = {task.__name__: task for task in (train_dalle, train_vae, sample, attention)}
run, results = tasks[work["task"]]()
torch.save({name: x.detach().float().cpu() for name, x in results.items()}, request["results"])
del results
print("{}", flush=True)
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        run()
    if device == "cuda":
        torch.cuda.synchronize()
    print((time.perf_counter() - start) / int(line), flush=True)
