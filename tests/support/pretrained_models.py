"""Tiny random models in folders, saved by transformers and sentence-transformers themselves."""

import json

import numpy as np
import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "good", "bad", "film", "##s", "Good"]
TEXTS = ["a good film", "Good films", "", " ".join(["a bad film"] * 20)]
BERT_SIZES = {
    "vocab_size": len(WORDS),
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": 24,
    "initializer_range": 0.5,
}
VIT_SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
    "initializer_range": 0.2,
}
RESNET_SIZES = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}


def photo(height=60, width=83):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def save_model(folder, class_name, *parts, **config):
    """`parts` are its tokenizer or processor."""
    torch.manual_seed(0)
    model_class = getattr(transformers, class_name)
    for part in (model_class(model_class.config_class(**config)), *parts):
        part.save_pretrained(folder)
    return folder


def tokenizer(**options):
    return transformers.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)}, **options)


def save_bert(folder, class_name="BertModel", **config):
    return save_model(folder, class_name, tokenizer(do_lower_case=False), **BERT_SIZES | config)


def save_sentence_model(folder, *later_modules, do_lower_case=False, **options):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Transformer

    first = Transformer(str(save_bert(folder / "bert")), max_seq_length=12)
    model = SentenceTransformer(modules=[first, *later_modules], device="cpu", **options)
    model.save(str(folder / "model"), create_model_card=False)
    edit_json(folder / "model" / "sentence_bert_config.json", do_lower_case=do_lower_case)
    return folder / "model"


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
