"""Hugging Face tokenizers that between them use every stage that we support."""

from tokenizers import AddedToken, Regex, Tokenizer, models, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre


def train_every_kind(captions, vocabulary_size):
    """Returns the content of each tokenizer.json, by name."""
    common = dict(
        vocab_size=vocabulary_size, special_tokens=["[PAD]", "[UNK]"], show_progress=False
    )
    limited = common | dict(limit_alphabet=vocabulary_size // 3)
    recipes = {
        "byte-level BPE": (
            models.BPE(),
            normal.Sequence([normal.NFKC(), normal.Lowercase()]),
            pre.ByteLevel(add_prefix_space=True),
            trainers.BpeTrainer(**common, initial_alphabet=pre.ByteLevel.alphabet()),
        ),
        "BPE over words": (
            models.BPE(unk_token="[UNK]"),
            normal.Sequence([normal.NFD(), normal.StripAccents(), normal.Replace("!", " ! ")]),
            pre.Whitespace(),
            trainers.BpeTrainer(**limited),
        ),
        "BPE with word ends": (
            models.BPE(unk_token="[UNK]", fuse_unk=True, end_of_word_suffix="</w>"),
            normal.Sequence([normal.NFC(), normal.Strip()]),
            pre.Sequence([pre.WhitespaceSplit(), pre.Punctuation(), pre.Digits(True)]),
            trainers.BpeTrainer(**limited, end_of_word_suffix="</w>"),
        ),
        "SentencePiece-like BPE": (
            models.BPE(),
            normal.NFKD(),
            pre.Sequence([pre.Split(Regex("[,.]"), "merged_with_previous"), pre.Metaspace()]),
            trainers.BpeTrainer(**limited),
        ),
        "WordPiece": (
            models.WordPiece(unk_token="[UNK]"),
            normal.BertNormalizer(),
            pre.BertPreTokenizer(),
            trainers.WordPieceTrainer(**limited),
        ),
        "WordLevel": (
            models.WordLevel(unk_token="[UNK]"),
            normal.Prepend("a "),
            pre.Split(" ", "removed"),
            trainers.WordLevelTrainer(**common),
        ),
    }
    trained = {}
    for name, (model, normalizer, pre_tokenizer, trainer) in recipes.items():
        tokenizer = Tokenizer(model)
        tokenizer.normalizer = normalizer
        tokenizer.pre_tokenizer = pre_tokenizer
        tokenizer.train_from_iterator(captions, trainer)
        tokenizer.add_tokens([AddedToken("fish", single_word=True), AddedToken("<x>", lstrip=True)])
        trained[name] = tokenizer.to_str()
    return trained
