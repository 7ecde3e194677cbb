"""What the scripts about LPIPS, SSIM and CLIP share."""

import torch
from peer import tokenizer
from skimage.metrics import structural_similarity

START, END = 49406, 49407


def clip_ids(captions):
    """Padded with the end token, as transformers pads."""
    rows = [torch.tensor([START, *tokenizer.tokenizer.encode(text), END]) for text in captions]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=END)


def similarity(pixels, others):
    paper = dict(data_range=1, channel_axis=0, gaussian_weights=True, use_sample_covariance=False)
    pairs = zip(pixels.numpy(), others.numpy(), strict=True)
    return torch.tensor([float(structural_similarity(*pair, **paper)) for pair in pairs])
