"""A chat's prompt has the tokens of the template's own text."""

import json
import random
from datetime import date
from pathlib import Path

import pytest
from jinja2 import Environment
from tokenizers import Tokenizer, decoders, models

from edgeflow_converter.text import compile_text
from edgeflow_runtime import Generator, InputError
from support.toy_language import silent_model, tokens_in, toy_model
from support.trained_tokenizers import SPECIAL, strings, trained_tokenizer

# Each is written for these tests, and has a habit of the family that it is named after.
TURN = "<|im_start|>{{ m.role }}\n{{ CONTENT }}<|im_end|>\n"
REPLY = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
ALTERNATE = (
    "{% if (m.role == 'user') != (loop.index is odd) %}{{ raise_exception('No') }}{% endif %}"
)
SYSTEM_APART = (
    "{% set system = messages[0].content if messages[0].role == 'system' else none %}"
    "{% set turns = messages if system is none else messages[1:] %}{{ bos_token }}"
)


def turns(content):
    return "{% for m in messages %}" + TURN.replace("CONTENT", content) + "{% endfor %}" + REPLY


TEMPLATES = {
    "smollm": "{% if messages[0].role != 'system' %}<|im_start|>system\nBe kind.<|im_end|>\n"
    "{% endif %}" + turns("m.content"),
    "llama3": "{{ bos_token }}" + turns("m.content | trim"),
    "qwen": turns(
        "m.content.split('</think>')[-1].lstrip('\\n') "
        "if m.role == 'assistant' and '</think>' in m.content else m.content"
    ),
    "llama2": SYSTEM_APART + "{% for m in turns %}" + ALTERNATE + "{% if m.role == 'user' %}"
    "{% set lead = '<<SYS>>\n' ~ system ~ '\n<</SYS>>\n\n' if loop.first and system else '' %}"
    "[INST] {{ (lead ~ m.content).strip() }} [/INST]"
    "{% else %} {{ m.content.strip() }} {{ eos_token }}{% endif %}{% endfor %}",
    "gemma": SYSTEM_APART + "{% for m in turns %}" + ALTERNATE
    + "<|im_start|>{{ 'model' if m.role == 'assistant' else m.role }}\n"
    "{{ system ~ '\n\n' if loop.first and system is not none }}{{ m.content | trim }}<|im_end|>\n"
    "{% endfor %}<|im_start|>model\n",
    "phi3": "{% for m in messages %}{% if m.content %}<s>{{ m.role }}\n{{ m.content }}<|end|>\n"
    "{% endif %}{% endfor %}<s>assistant\n",
}  # fmt: skip
NAMED = {"bos_token": "<s>", "eos_token": "</s>"}


def chatting(template, shape="smollm"):
    return Generator(silent_model(trained_tokenizer(shape), chat_template=template, **NAMED))


def conversation(*roles, content="Hi"):
    return [{"role": role, "content": content} for role in roles]


@pytest.mark.parametrize("family", TEMPLATES)
def test_a_prompt_has_the_tokens_of_the_rendered_template(family):
    tokenizer, generator = trained_tokenizer(family), chatting(TEMPLATES[family], family)
    template = Environment(trim_blocks=True, lstrip_blocks=True).from_string(TEMPLATES[family])
    texts = [x for x in strings(400) if x.strip() and not any(token in x for token in SPECIAL)]
    texts += ["<think>a</think>\n\n b", "a</think>b</think>c"] * 20
    draw = random.Random(0)
    for _ in range(200):
        roles = ["system"] * draw.randint(0, 1) + ["user", "assistant"] * draw.randint(0, 3)
        messages = [{"role": role, "content": draw.choice(texts)} for role in [*roles, "user"]]
        generator.chat(messages)
        prompt = template.render(messages=messages, add_generation_prompt=True, **NAMED)
        assert tokens_in(generator) == tokenizer.encode(prompt, add_special_tokens=False).ids


@pytest.mark.parametrize("family", TEMPLATES)
def test_special_tokens_in_a_message_stay_text(family):
    generator = chatting(TEMPLATES[family], family)
    special = set(map(trained_tokenizer(family).token_to_id, SPECIAL))

    def special_tokens(content):
        generator.chat(conversation("system", "user", content=content))
        assert generator.decode(tokens_in(generator)).count(content) == 2
        return [token for token in tokens_in(generator) if token in special]

    assert special_tokens(" ".join(SPECIAL)) == special_tokens("Hello")


def test_merges_cannot_spell_a_special_token_in_a_message():
    vocabulary = {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("<", "s"), ("<s", ">")]))
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<s>"])
    template = "{% for m in messages %}<s>{{ m.content }}{% endfor %}"
    generator = Generator(silent_model(tokenizer, chat_template=template))
    generator.chat(conversation("user", content="<s>"))
    assert tokens_in(generator) == [4, 3, 2]


@pytest.mark.parametrize(
    ("family", "messages", "message"),
    [
        ("gemma", conversation("user", "user"), 'the role "user" cannot follow "user"'),
        ("gemma", conversation("assistant", "user"), 'cannot begin with the role "assistant"'),
        ("gemma", conversation("system"), 'cannot end with the role "system"'),
        ("phi3", conversation("user", content=""), "takes no empty message"),
        ("smollm", conversation("tool"), '"assistant", not "tool"'),
        ("smollm", conversation("user\0"), '"assistant", not "user'),
        ("smollm", [], "at least one message"),
        ("smollm", "Hello", "must be a list, not str"),
        ("smollm", [{"role": "user"}], '"role" and "content"'),
        ("smollm", conversation("user", content=["Hi"]), "must be a string, not list"),
    ],
)
def test_a_conversation_that_the_template_does_not_take_is_refused(family, messages, message):
    with pytest.raises(InputError, match=message):
        chatting(TEMPLATES[family]).chat(messages)


def test_a_command_to_the_template_is_refused_only_where_it_would_act():
    generator = chatting(
        "{{ 'Quick. ' if messages[0].role == 'system' and '/no_think' in messages[0].content }}"
        + turns("m.content")
    )
    with pytest.raises(InputError, match='"/no_think" in a message of the role "system"'):
        generator.chat(conversation("system", "user", content="Be kind. /no_think"))
    generator.chat(conversation("user", content="/no_think"))
    assert "user\n/no_think" in generator.decode(tokens_in(generator))


def test_a_date_is_that_of_the_conversion():
    before = date.today()
    generator = chatting("{{ strftime_now('%Y-%m-%d') }}" + turns("m.content"))
    generator.chat(conversation("user"))
    assert before <= date.fromisoformat(generator.decode(tokens_in(generator))[:10]) <= date.today()


def test_a_system_message_that_moves_to_the_last_turn_is_refused_and_the_rest_works():
    generator = chatting(
        SYSTEM_APART + "{% for m in turns %}[{{ system if loop.last and system }}{{ m.content }}]"
        "{% endfor %}"
    )
    with pytest.raises(InputError, match='cannot begin with the role "system"'):
        generator.chat(conversation("system", "user"))
    generator.chat(conversation("user", "assistant", "user"))
    assert generator.decode(tokens_in(generator)) == "<s>[Hi][Hi][Hi]"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (None, "it has no chat template"),
        (turns("loop.index ~ m.content"), "depends on more than its neighbours"),
        (turns("m.content | upper"), "depends on more than its neighbours"),
        ("{{ messages[-1].content }}", "leaves out a message"),
        ("{% for %}", "is not supported: Expected an expression"),
        ("{{ messages.append(1) }}", "is unsafe"),
    ],
)
def test_without_a_template_that_fits_it_generates_but_does_not_chat(template, reason):
    generator = chatting(template)
    with pytest.raises(InputError, match=f"cannot chat: .*{reason}"):
        generator.chat(conversation("user"))
    assert len(list(generator.generate("Hi", max_tokens=3))) == 3


@pytest.mark.slow
def test_a_published_template_gives_its_own_tokens():
    from huggingface_hub import snapshot_download

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = Path(snapshot_download(name, allow_patterns=["tokenizer*.json"]))
    generator = Generator(toy_model(compile_text(folder, longest_context=256), [0] * 49152))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    source = json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    template = Environment().from_string(source)
    for roles in ["user"], ["system", "user"], ["user", "assistant", "user", "user"]:
        messages = conversation(*roles, content="\n\n Hi 12 ")
        generator.chat(messages)
        prompt = template.render(messages=messages, add_generation_prompt=True)
        assert tokens_in(generator) == tokenizer.encode(prompt).ids
