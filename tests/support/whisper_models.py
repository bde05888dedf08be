"""A tiny random Whisper whose window is one second, saved by transformers itself."""

import torch
import transformers

# "Ġ" is a space, and "Ã" and "©" are the two bytes of "é".
WORDS = [*"abcdefgh", *(f"Ġ{letter}" for letter in "abcdefgh"), "Ã©", "Ã", "©", "Ġ"]
SPECIAL = [
    f"<|{name}|>"
    for name in "endoftext startoftranscript en de fr translate transcribe notimestamps".split()  # noqa: SIM905
]
END, START, EN, DE, FR, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = range(len(WORDS), len(WORDS) + 8)
POSITIONS = 50
MULTILINGUAL = {
    "is_multilingual": True,
    "lang_to_id": {"<|en|>": EN, "<|de|>": DE, "<|fr|>": FR},
    "task_to_id": {"translate": TRANSLATE, "transcribe": TRANSCRIBE},
    "forced_decoder_ids": [[1, None], [2, TRANSCRIBE]],
}
ENGLISH = {"is_multilingual": False, "forced_decoder_ids": [[1, NO_TIMESTAMPS]]}


def save_whisper(folder, seed=0, tied=False, languages=MULTILINGUAL, **generation):
    tokens = {
        "decoder_start_token_id": START,
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], END),
    }
    config = transformers.WhisperConfig(
        vocab_size=NO_TIMESTAMPS + POSITIONS + 2,
        num_mel_bins=8,
        d_model=32,
        **dict.fromkeys(["encoder_layers", "decoder_layers"], 2),
        **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 2),
        **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 32),
        max_source_positions=POSITIONS,
        max_target_positions=40,
        tie_word_embeddings=tied,
        begin_suppress_tokens=None,
        **tokens,
    )
    torch.manual_seed(seed)
    model = transformers.WhisperForConditionalGeneration(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight += torch.randn_like(weight) * (0.5 if "embed_" in name else 0.2)
        # So many timestamps would together outweigh every word.
        head = model.proj_out.weight
        head[NO_TIMESTAMPS + 1 :] *= 0.5
    settings = {
        "no_timestamps_token_id": NO_TIMESTAMPS,
        "suppress_tokens": [2, START, TRANSLATE, TRANSCRIBE],
        "begin_suppress_tokens": [len(WORDS) - 1, END],
        "max_initial_timestamp_index": 5,
        "max_length": 40,
    }
    model.generation_config = transformers.GenerationConfig(
        **tokens | settings | languages | generation
    )
    tokenizer = transformers.WhisperTokenizer(
        vocab={name: i for i, name in enumerate([*WORDS, *SPECIAL])},
        merges=[],
        additional_special_tokens=SPECIAL[1:],
    )
    extractor = transformers.WhisperFeatureExtractor(feature_size=8, chunk_length=1, n_fft=64)
    for part in model, tokenizer, extractor:
        part.save_pretrained(folder)
    return folder
