"""What a tokenizer does before it has words: added tokens, its normalizer and its pre-tokenizer."""

from __future__ import annotations

from collections.abc import Iterator

from tokenizers import AddedToken, Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import characters
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.automata import compile_pattern
from edgeflow_converter.text.expressions import Expression, OneOf, literal, parse
from edgeflow_converter.text.tables import Settings, code_points, table

# The runtime's limits.
_MOST_STEPS = 32
_LONGEST_INSERTION = 64
# GPT-2's pattern, which the ByteLevel pre-tokenizer has built in.
_BYTE_LEVEL_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DELIMITERS = {
    "Isolated": schema.Delimiter.ISOLATED,
    "Removed": schema.Delimiter.REMOVED,
    "MergedWithPrevious": schema.Delimiter.MERGED_WITH_PREVIOUS,
    "MergedWithNext": schema.Delimiter.MERGED_WITH_NEXT,
    "Contiguous": schema.Delimiter.CONTIGUOUS,
}


def in_sequence(part: Settings | None) -> list[Settings]:
    """A normalizer, pre-tokenizer or decoder as a flat list."""
    if part is None:
        return []
    if part["type"] != "Sequence":
        return [part]
    (members,) = (value for value in part.values() if isinstance(value, list))
    return [each for member in members for each in in_sequence(member)]


def is_byte_level(description: Settings) -> bool:
    kinds = [part["type"] for part in in_sequence(description["pre_tokenizer"])]
    if "ByteLevel" in kinds[:-1]:
        raise ConversionError("a pre-tokenizer after ByteLevel is not supported")
    return "ByteLevel" in kinds


def _expression(pattern: Settings) -> Expression:
    return parse(pattern["Regex"]) if "Regex" in pattern else literal(pattern["String"])


def _inserting(action: int, text: str, **fields: object) -> schema.StepT:
    if len(text) > _LONGEST_INSERTION:
        raise ConversionError(f"it inserts more than {_LONGEST_INSERTION} characters at once")
    return table(schema.StepT, action=action, text=code_points(text), **fields)


def _replace(expression: Expression, text: str) -> schema.StepT:
    return _inserting(schema.Action.REPLACE, text, pattern=compile_pattern(expression))


def _split(expression: Expression, behavior: str, inverted: bool = False) -> schema.StepT:
    return table(
        schema.StepT,
        action=schema.Action.SPLIT,
        pattern=compile_pattern(expression),
        delimiter=_DELIMITERS[behavior],
        inverted=inverted,
    )


def _normalizer_step(part: Settings) -> schema.StepT:
    match part["type"]:
        case "NFC" | "NFD" | "NFKC" | "NFKD" as name:
            form = characters.normal_form(name)
            return table(schema.StepT, action=schema.Action.NORMALIZE, normalForm=form)
        case "Replace":
            return _replace(_expression(part["pattern"]), part["content"])
        case "Prepend":
            return _inserting(schema.Action.PREPEND, part["prepend"])
    raise ConversionError(f'the normalizer "{part["type"]}" is not supported')


def _pre_tokenizer_steps(part: Settings) -> Iterator[schema.StepT]:
    match part["type"]:
        case "Split":
            yield _split(_expression(part["pattern"]), part["behavior"], part["invert"])
        case "Digits":
            behavior = "Isolated" if part["individual_digits"] else "Contiguous"
            yield _split(OneOf(characters.digits()), behavior)
        case "ByteLevel":
            if part["add_prefix_space"]:
                yield _inserting(schema.Action.PREPEND, " ", unlessPresent=True)
            if part["use_regex"]:
                yield _split(parse(_BYTE_LEVEL_WORDS), "Isolated")
        case "Metaspace":
            mark, scheme = part["replacement"], part["prepend_scheme"]
            yield _replace(literal(" "), mark)
            if scheme != "never":
                only_first = scheme == "first"
                yield _inserting(
                    schema.Action.PREPEND, mark, unlessPresent=True, onlyFirst=only_first
                )
            if part["split"]:
                yield _split(literal(mark), "MergedWithNext")
        case other:
            raise ConversionError(f'the pre-tokenizer "{other}" is not supported')


def sought_text(tokenizer: Tokenizer, token: AddedToken) -> str:
    """What an added token is found by."""
    if token.normalized and tokenizer.normalizer:
        return tokenizer.normalizer.normalize_str(token.content)
    return token.content


def _added_token_steps(tokenizer: Tokenizer, normalized: bool) -> Iterator[schema.StepT]:
    """The step, if any is needed, that finds the tokens of the raw or of the normalized text."""
    by_content: dict[str, schema.AddedTokenT] = {}
    for number, token in sorted(tokenizer.get_added_tokens_decoder().items()):
        content = sought_text(tokenizer, token)
        if token.normalized == normalized and content:
            if content in by_content:
                raise ConversionError(f"two added tokens are both normalized to {content!r}")
            by_content[content] = table(
                schema.AddedTokenT,
                content=code_points(content),
                id=number,
                stripsLeft=token.lstrip,
                stripsRight=token.rstrip,
                singleWord=token.single_word,
            )
    if by_content:
        tokens = [by_content[content] for content in sorted(by_content)]
        yield table(schema.StepT, action=schema.Action.FIND_ADDED_TOKENS, addedTokens=tokens)


def compile_steps(tokenizer: Tokenizer, description: Settings) -> list[schema.StepT]:
    steps = list(_added_token_steps(tokenizer, normalized=False))
    steps += map(_normalizer_step, in_sequence(description["normalizer"]))
    steps += _added_token_steps(tokenizer, normalized=True)
    for part in in_sequence(description["pre_tokenizer"]):
        steps += _pre_tokenizer_steps(part)
    if len(steps) > _MOST_STEPS:
        raise ConversionError(f"it takes {len(steps)} steps, and at most {_MOST_STEPS} fit")
    return steps
