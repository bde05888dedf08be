"""From the files of a language model's folder to the text tables."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import TextTables
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.chat import chat_table, reduce_template
from edgeflow_converter.text.files import (
    load_tokenizer,
    named_tokens,
    read_settings,
    read_text,
    read_tokenizer_json,
    tokenizer_config,
)
from edgeflow_converter.text.sampling import compile_sampling
from edgeflow_converter.text.tables import Settings, packed, table
from edgeflow_converter.text.templates import Template, TemplateFailure
from edgeflow_converter.text.tokenizing import compile_tokenizer


def _template_source(folder: Path, config: Settings) -> str | None:
    if (folder / "chat_template.jinja").exists():
        return read_text(folder / "chat_template.jinja")
    source = config.get("chat_template")
    if isinstance(source, list):
        named = (x for x in source if isinstance(x, dict) and x.get("name") == "default")
        source = next(named, {}).get("template")
    return source if isinstance(source, str) else None


def _compile_chat(folder: Path, config: Settings) -> tuple[schema.ChatT, str]:
    """The table, and the text that follows an assistant's message."""
    source = _template_source(folder, config)
    if source is None:
        return table(schema.ChatT, refusal="it has no chat template"), ""
    try:
        form = reduce_template(Template(source, named_tokens(config)))
    except TemplateFailure as failure:
        return table(schema.ChatT, refusal=f"its chat template is not supported: {failure}"), ""
    return chat_table(form), form.after_reply


def _stop_tokens(
    tokenizer: Tokenizer, config: Settings, generation: Settings, after_reply: str
) -> set[int]:
    """Those that the settings name, and the special token with which the template ends a turn."""
    listed = generation.get("eos_token_id")
    listed = [] if listed is None else listed if isinstance(listed, list) else [listed]
    if not all(isinstance(number, int) for number in listed):
        raise ConversionError(f'generation_config.json: "eos_token_id" cannot be {listed!r}')
    named = tokenizer.token_to_id(named_tokens(config).get("eos_token", ""))
    ending_turn = (
        number
        for number, token in tokenizer.get_added_tokens_decoder().items()
        if token.special and after_reply.lstrip().startswith(token.content)
    )
    return {*listed, *ending_turn, *([] if named is None else [named])}


def compile_text(
    folder: Path, *, longest_context: int, stop_tokens: Sequence[int] = ()
) -> TextTables:
    """The tables for the tokenizer, chat template and generation settings in `folder`."""
    config = tokenizer_config(folder)
    generation = read_settings(folder / "generation_config.json")
    tokenizer = load_tokenizer(read_tokenizer_json(folder / "tokenizer.json"), config)
    text = compile_tokenizer(tokenizer, longest_context, decodes=True)
    text.chat, after_reply = _compile_chat(folder, config)
    stops = {*stop_tokens, *_stop_tokens(tokenizer, config, generation, after_reply)}
    assert text.vocabulary is not None
    # An id beyond the vocabulary is never written, so it stops nothing.
    text.stopTokens = sorted(x for x in stops if 0 <= x < len(text.vocabulary.lengths))
    text.sampling = compile_sampling(generation)
    return packed(text)


def opening_tokens(tables: TextTables) -> list[int]:
    """Those that the tokenizer puts before a text."""
    text = schema.Text.GetRootAs(tables)
    return [text.TokensBefore(index) for index in range(text.TokensBeforeLength())]
