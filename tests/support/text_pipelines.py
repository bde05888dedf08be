"""Pipelines that take text around toy networks, and small tokenizers in the encoders' shapes."""

import functools
import io
import random
from collections import Counter
from dataclasses import replace

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Port, Program, constant, parameter
from edgeflow_converter.ir.task import Task
from edgeflow_converter.passes import optimize
from edgeflow_converter.pipelines.assembly import with_pipeline
from edgeflow_converter.pipelines.classification import RawOutput
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Pipeline
from support.trained_tokenizers import SPECIAL, strings


def network(compute, names=("input_ids",), length="length"):
    inputs = [parameter(np.int64, ("batch", length)) for _ in names]
    graph = Graph(tuple(inputs), (compute(*inputs),), tuple(map(Port, names)), (Port("y"),))
    return Program({"main": graph})


def echo(names=("input_ids",), length="length"):
    """Its output has a row for each input."""
    return network(lambda *x: arrays.cast(arrays.concatenate(x, 0), np.float32), names, length)


def lookup(table, length="length"):
    """A token's vector is its row of the table."""
    return network(lambda ids: arrays.take(constant(table), ids), length=length)


def pipeline_file(program, before, after=None, change_tables=bytes):
    file = io.BytesIO()
    task = Task(before, after or RawOutput())
    whole = with_pipeline(optimize(program), program, task)
    write_program(replace(whole, text=change_tables(whole.text)), file)
    return file.getvalue()


def ids_pipeline(tokenizer, max_length=2**30, **options):
    """It answers with the ids."""
    return Pipeline(pipeline_file(echo(), TextSteps(tokenizer.to_str(), max_length, **options)), 1)


def precompiled(replacements):
    """SentencePiece's normalizer. Each node of its trie gets a block of 256 units to itself."""
    keys = sorted(key.encode() for key in replacements)
    nodes = sorted({key[:end] for key in keys for end in range(len(key) + 1)})
    base = {node: 256 * (number + 1) for number, node in enumerate(nodes)}
    units, texts = np.zeros(256 * (len(nodes) + 1), "<u4"), b""
    units[0] = base[b""] << 10
    for node in nodes[1:]:
        place = base[node[:-1]] ^ node[-1]
        units[place] = (place ^ base[node]) << 10 | (node in keys) << 8 | node[-1]
        if node in keys:
            units[base[node]] = 1 << 31 | len(texts)
            texts += replacements[node.decode()].encode() + b"\0"
    return normalizers.Precompiled(units.nbytes.to_bytes(4, "little") + units.tobytes() + texts)


def _common_parts(tokenizer, count, longest):
    """Each (is at the start of a word, part) that is most frequent in some strings."""
    normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    cut = tokenizer.pre_tokenizer.pre_tokenize_str
    words = [word for text in strings(300, seed=1) for word, _ in cut(normalize(text))]
    parts = Counter(
        (start == 0, word[start:end])
        for word in words
        for start in range(len(word))
        for end in range(start + 1, min(start + longest, len(word)) + 1)
    )
    return [part for part, _ in parts.most_common(count)]


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys([*SPECIAL, *tokens]))}


def _word_piece(parts, mark="##", longest_word=12):
    tokens = [part if is_first else mark + part for is_first, part in parts]
    return models.WordPiece(
        _numbered(tokens),
        unk_token="<unk>",
        continuing_subword_prefix=mark,
        max_input_chars_per_word=longest_word,
    )


def _word_level(parts):
    return models.WordLevel(_numbered(part for _, part in parts), "<unk>")


def _unigram(parts, byte_fallback=False):
    # With so few different scores, many ways to cut a word tie but for rounding.
    draw = random.Random(0)
    spelled_bytes = [f"<0x{byte:02X}>" for byte in range(0xF0 * byte_fallback)]
    tokens = _numbered([*spelled_bytes, *(part for _, part in parts)])
    return models.Unigram([(x, -0.1 * draw.randint(1, 9)) for x in tokens], 0, byte_fallback)


def encoder(model, normalizer, pre_tokenizer, post_processor=None, *, size=3000, added=SPECIAL):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.model = model(_common_parts(tokenizer, size, longest=5))
    tokenizer.add_special_tokens(added)
    tokenizer.post_processor = post_processor or processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


def keras_form(words, length):
    """Keras's TextVectorization: 0 pads, and 1 stands for an unknown word."""
    vocabulary = {word: number for number, word in enumerate(["", "[UNK]", *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    punctuation = normalizers.Replace(Regex(r"[!-/:-@\[-`{-~]"), "")
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), punctuation])
    tokenizer.pre_tokenizer = pre.WhitespaceSplit()
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=0, pad_token="")
    return tokenizer


def _sentence_piece_map():
    return precompiled({
        "\n": " ", "\r": " ", "\t": " ", "\xa0": " ", "\x1c": "", "\ufeff": "", "ﬁ": "fi",
        "\u0958": "k",
        "T": "t", "e\u0301": "é", "a\u0323": "ạ", "a\u0323\u0307": "never", "\u1112\u1161": "하",
    })  # fmt: skip


def _in_turn(*steps):
    return normalizers.Sequence(list(steps))


_SHAPES = {
    "bert": lambda **options: encoder(
        _word_piece, normalizers.BertNormalizer(), pre.BertPreTokenizer(), **options
    ),
    "cased bert": lambda: encoder(
        _word_piece,
        normalizers.BertNormalizer(lowercase=False),
        pre.BertPreTokenizer(),
        processors.BertProcessing(("</s>", 2), ("<s>", 1)),
    ),
    "bert that keeps accents": lambda: encoder(
        functools.partial(_word_piece, mark="", longest_word=100),
        normalizers.BertNormalizer(False, False, strip_accents=False),
        pre.Whitespace(),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        added=[AddedToken(x, lstrip=True, normalized=True) for x in SPECIAL],
    ),
    "xlm-roberta": lambda **options: encoder(
        _unigram,
        _sentence_piece_map(),
        pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
        **options,
    ),
    "t5": lambda: encoder(
        _unigram,
        _in_turn(
            _sentence_piece_map(),
            normalizers.Strip(left=False),
            normalizers.Replace(Regex(" {2,}"), "▁"),
        ),
        pre.Metaspace(prepend_scheme="first"),
    ),
    "albert": lambda: encoder(
        functools.partial(_unigram, byte_fallback=True),
        _in_turn(
            normalizers.Nmt(),
            normalizers.NFKD(),
            normalizers.StripAccents(),
            normalizers.Lowercase(),
        ),
        pre.Metaspace(split=False),
    ),
    "words": lambda **options: encoder(
        _word_level,
        _in_turn(normalizers.Strip(), normalizers.Lowercase()),
        pre.Sequence([pre.CharDelimiterSplit(" "), pre.Punctuation("contiguous")]),
        **options,
    ),
}
ENCODER_SHAPES = list(_SHAPES)


@functools.cache
def encoder_tokenizer(shape, **options):
    return _SHAPES[shape](**options)
