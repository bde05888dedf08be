"""From the files of a hub folder to the text tables."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from tokenizers import AddedToken, Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import TextTables
from edgeflow_converter.text import characters
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.chat import chat_table, reduce_template
from edgeflow_converter.text.sampling import compile_sampling
from edgeflow_converter.text.steps import compile_steps
from edgeflow_converter.text.tables import Settings, packed, table
from edgeflow_converter.text.templates import Template, TemplateFailure
from edgeflow_converter.text.vocabulary import compile_vocabulary

_VERSION = 1
_LONGEST_CONTEXT = 2**31 - 1


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConversionError(f"cannot read {path.name}: {error}") from None


def _read_settings(path: Path) -> Settings:
    """A file that is not there sets nothing."""
    try:
        settings = json.loads(_read_text(path)) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise ConversionError(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ConversionError(f"{path.name} does not hold a JSON object")
    return settings


def _named_tokens(config: Settings) -> dict[str, str]:
    """Such as "bos_token". Each is given as its text, or as an object that holds it."""
    named = {
        key: value.get("content") if isinstance(value, dict) else value
        for key, value in config.items()
        if key.endswith("_token")
    }
    return {key: text for key, text in named.items() if isinstance(text, str)}


def _load_tokenizer(path: Path, config: Settings) -> Tokenizer:
    """With the tokens that only tokenizer_config.json lists, which transformers adds too."""
    if not path.exists():
        raise ConversionError(
            "tokenizer.json is missing; transformers writes one with "
            "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)"
        )
    source = _read_text(path)
    try:
        tokenizer = Tokenizer.from_str(source)
        known = tokenizer.get_added_tokens_decoder()
        listed = {int(key): x for key, x in (config.get("added_tokens_decoder") or {}).items()}
        tokenizer.add_tokens([AddedToken(**listed[i]) for i in sorted(listed.keys() - known)])
    except Exception as error:  # the package raises nothing more exact
        raise ConversionError(f"cannot read the tokenizer in {path.name}: {error}") from None
    # These shape batches for training, and transformers switches them off too.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _tokens_around(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the post-processor puts before a text, and after it."""
    encoding = tokenizer.encode(tokenizer.decode(range(min(tokenizer.get_vocab_size(), 512))))
    own = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
    if not own:
        raise ConversionError("it gives no tokens for its own vocabulary")
    return encoding.ids[: own[0]], encoding.ids[own[-1] + 1 :]


def _template_source(folder: Path, config: Settings) -> str | None:
    if (folder / "chat_template.jinja").exists():
        return _read_text(folder / "chat_template.jinja")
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
        form = reduce_template(Template(source, _named_tokens(config)))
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
    named = tokenizer.token_to_id(_named_tokens(config).get("eos_token", ""))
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
    config = {
        **_read_settings(folder / "special_tokens_map.json"),
        **_read_settings(folder / "tokenizer_config.json"),
    }
    generation = _read_settings(folder / "generation_config.json")
    tokenizer = _load_tokenizer(folder / "tokenizer.json", config)
    # Written out again, it has today's form of every part, with the defaults filled in.
    description = json.loads(tokenizer.to_str())
    try:
        vocabulary = compile_vocabulary(tokenizer, description)
        steps = compile_steps(tokenizer, description)
        tokens_before, tokens_after = _tokens_around(tokenizer)
    except ConversionError as error:
        raise ConversionError(f"cannot convert tokenizer.json: {error}") from None
    chat, after_reply = _compile_chat(folder, config)
    stops = {*stop_tokens, *_stop_tokens(tokenizer, config, generation, after_reply)}
    needs_words = any(token["single_word"] for token in description["added_tokens"])
    text = table(
        schema.TextT,
        version=_VERSION,
        vocabulary=vocabulary,
        steps=steps,
        spaces=characters.white_space(),
        wordCharacters=characters.word_characters() if needs_words else None,
        tokensBefore=tokens_before,
        tokensAfter=tokens_after,
        # An id beyond the vocabulary is never written, so it stops nothing.
        stopTokens=sorted(number for number in stops if 0 <= number < len(vocabulary.lengths)),
        longestContext=min(longest_context, _LONGEST_CONTEXT),
        chat=chat,
        sampling=compile_sampling(generation),
    )
    return packed(text)


def opening_tokens(tables: TextTables) -> list[int]:
    """Those that the tokenizer puts before a text."""
    text = schema.Text.GetRootAs(tables)
    return [text.TokensBefore(index) for index in range(text.TokensBeforeLength())]
