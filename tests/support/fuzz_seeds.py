"""Small valid models for the fuzzer to start from. Most store inputs that they take."""

import functools
import json

import numpy as np
from tokenizers import AddedToken, Regex, normalizers, pre_tokenizers

from edgeflow_converter.ir import Program
from edgeflow_converter.passes import optimize
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_converter.primitives import TABLE
from edgeflow_converter.serialization import SelfTest
from edgeflow_converter.text.tables import packed
from edgeflow_converter.text.text_generated import Text, TextT
from support.device_models import (
    LARGE_SIDE,
    MODES,
    cnn_model,
    converted,
    learner,
    primitive_case,
    sample_model,
    written,
)
from support.pipeline_models import COLOURS, first_version_model, toy_models
from support.speech_models import ctc_model
from support.text_pipelines import echo, encoder_tokenizer, pipeline_file
from support.toy_language import tables_of, toy_model
from support.trained_tokenizers import byte_level, sentence_piece

_CASES = 16
_KEPT = 6
LARGEST_SEED = 24_000


def _primitive_seeds(name):
    """The smallest cases, but for those that are empty."""
    drawn = [primitive_case(name, index) for index in range(_CASES)]

    def size(case):
        graph, arrays = case
        operands = [x.array for node in graph.nodes for x in node.inputs if x is not None]
        sizes = [x.nbytes for x in [*arrays, *operands] if x is not None]
        return sum(sizes) if all(sizes) and graph.nodes else np.inf

    for place, (graph, arrays) in enumerate(sorted(drawn, key=size)[:_KEPT]):
        program = Program({"main": graph})
        yield written(optimize(program) if place % 2 else program, [SelfTest("main", arrays, 0)])


@functools.cache
def text_tables():
    """Those of language models. Their patterns and normal forms are kept small."""
    template = (
        "{% for m in messages %}<s>{{ m.content.split('</think>')[-1] | trim "
        "if m.role == 'assistant' else m.content }}<|end|>{% endfor %}"
    )
    split = pre_tokenizers.Split(Regex(r" ?[a-z]+|[0-9]{1,3}|\s+(?!\S)"), "isolated")
    spaces = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.NFC()])
    tokenizers = {
        "bytes": byte_level(split, size=300, ignore_merges=True),
        "characters": sentence_piece(spaces, pre_tokenizers.Metaspace(), size=310, letters=20),
    }
    tokenizers["bytes"].add_tokens([AddedToken("the", lstrip=True, rstrip=True)])
    return {
        kind: _with_short_maps(tables_of(tokenizer, chat_template=template))
        for kind, tokenizer in tokenizers.items()
    }


@functools.cache
def text_pipelines():
    """By the shape of their tokenizers, which between them have the other steps and algorithms."""
    steps = {
        shape: TextSteps(encoder_tokenizer(shape, size=150).to_str(), 12, prefix="a ")
        for shape in ("bert", "xlm-roberta", "words")
    }
    return {
        shape: pipeline_file(echo(), before, change_tables=_with_short_maps)
        for shape, before in steps.items()
    }


def _with_short_maps(tables, kept=64):
    text = TextT.InitFromObj(Text.GetRootAs(tables))
    for form in filter(None, (step.normalForm for step in text.steps)):
        expansions = form.expansions[: form.ends[kept - 1]]
        vars(form).update({name: values[:kept] for name, values in vars(form).items()})
        form.expansions = expansions
    for mapped in filter(None, (step.characterMap for step in text.steps)):
        replacements = mapped.replacements[: mapped.ends[:kept][-1]]
        vars(mapped).update({name: values[:kept] for name, values in vars(mapped).items()})
        mapped.replacements = replacements
    return packed(text)


@functools.cache
def seeds():
    """By a name for its file."""
    found = {f"cnn-{mode}": cnn_model(mode, self_test=True) for mode in MODES}
    for name in TABLE:
        found |= {f"{name}-{i}": model for i, model in enumerate(_primitive_seeds(name))}
    found |= {f"chain-{mode}": cnn_model(mode, side=LARGE_SIDE) for mode in (None, "int8")}
    found |= {"sample": sample_model(), "learner": converted(learner())}
    found |= {f"text-{kind}": toy_model(x, np.arange(320) % 7) for kind, x in text_tables().items()}
    found |= {f"pipeline-{name}": model for name, model in toy_models().items()}
    found["ctc"] = ctc_model()
    found["listed-labels"] = first_version_model(json.dumps(COLOURS, ensure_ascii=False))
    found |= {f"text-{shape}": model for shape, model in text_pipelines().items()}
    return {name: model for name, model in found.items() if len(model) <= LARGEST_SEED}
