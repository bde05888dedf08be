"""What a tokenizer does before it has words: added tokens, its normalizer and its pre-tokenizer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tokenizers import AddedToken, Tokenizer

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import characters
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.automata import compile_pattern
from edgeflow_converter.text.characters import CharacterSet
from edgeflow_converter.text.expressions import Choice, Expression, OneOf, Repeat, literal, parse
from edgeflow_converter.text.precompiled import grapheme_cluster, read_precompiled
from edgeflow_converter.text.tables import Settings, character_map, code_points, table

# The runtime's limits.
_MOST_STEPS = 32
LONGEST_INSERTION = 64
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


def _require_short(inserted: str) -> None:
    if len(inserted) > LONGEST_INSERTION:
        raise ConversionError(f"it inserts more than {LONGEST_INSERTION} characters at once")


def _inserting(action: int, text: str, **fields: object) -> schema.StepT:
    _require_short(text)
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


def _runs_of(members: CharacterSet) -> Expression:
    return Repeat(OneOf(members), 1, None)


def _normal_form(name: str) -> schema.StepT:
    form = characters.normal_form(name)
    return table(schema.StepT, action=schema.Action.NORMALIZE, normalForm=form)


def _mapping(action: int, replacements: Mapping[str, str], **fields: object) -> schema.StepT:
    _require_short(max(replacements.values(), key=len, default=""))
    return table(schema.StepT, action=action, characterMap=character_map(replacements), **fields)


def _lower_case() -> schema.StepT:
    return _mapping(schema.Action.MAP_CHARACTERS, characters.lower_case())


def _cleaning_steps(kind: str) -> list[schema.StepT]:
    spaces, unwanted = characters.cleaned(kind)
    return [_replace(OneOf(spaces), " "), _replace(OneOf(unwanted), "")]


def _bert_normalizer_steps(part: Settings) -> Iterator[schema.StepT]:
    if part["clean_text"]:
        yield from _cleaning_steps("BertNormalizer")
    if part["handle_chinese_chars"]:
        pattern = compile_pattern(OneOf(characters.chinese()))
        yield _inserting(schema.Action.SURROUND, " ", pattern=pattern)
    if part["lowercase"] if part["strip_accents"] is None else part["strip_accents"]:
        yield _normal_form("NFD")
        yield _replace(OneOf(characters.bert_accents()), "")
    if part["lowercase"]:
        yield _lower_case()


def _normalizer_steps(part: Settings) -> Iterator[schema.StepT]:
    match part["type"]:
        case "NFC" | "NFD" | "NFKC" | "NFKD" as name:
            yield _normal_form(name)
        case "Replace":
            yield _replace(_expression(part["pattern"]), part["content"])
        case "Prepend":
            yield _inserting(schema.Action.PREPEND, part["prepend"])
        case "Lowercase":
            yield _lower_case()
        case "StripAccents":
            yield _replace(OneOf(characters.accents()), "")
        case "Strip":
            if part["strip_left"]:
                yield table(schema.StepT, action=schema.Action.STRIP_LEFT)
            if part["strip_right"]:
                yield table(schema.StepT, action=schema.Action.STRIP_RIGHT)
        case "BertNormalizer":
            yield from _bert_normalizer_steps(part)
        case "Nmt":
            yield from _cleaning_steps("Nmt")
        case "Precompiled":
            replacements = read_precompiled(part["precompiled_charsmap"])
            pattern = compile_pattern(grapheme_cluster())
            yield _mapping(schema.Action.MAP_CLUSTERS, replacements, pattern=pattern)
        case other:
            raise ConversionError(f'the normalizer "{other}" is not supported')


def _pre_tokenizer_steps(part: Settings) -> Iterator[schema.StepT]:
    match part["type"]:
        case "Split":
            yield _split(_expression(part["pattern"]), part["behavior"], part["invert"])
        case "Digits":
            behavior = "Isolated" if part["individual_digits"] else "Contiguous"
            yield _split(OneOf(characters.digits()), behavior)
        case "WhitespaceSplit":
            yield _split(OneOf(characters.white_space()), "Removed")
        case "Whitespace":
            runs = Choice(tuple(map(_runs_of, characters.words_and_symbols())))
            yield _split(runs, "Removed", inverted=True)
        case "Punctuation":
            yield _split(OneOf(characters.punctuation()), part["behavior"])
        case "BertPreTokenizer":
            yield _split(OneOf(characters.white_space()), "Removed")
            yield _split(OneOf(characters.punctuation()), "Isolated")
        case "CharDelimiterSplit":
            yield _split(literal(part["delimiter"]), "Removed")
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
    for part in in_sequence(description["normalizer"]):
        steps += _normalizer_steps(part)
    steps += _added_token_steps(tokenizer, normalized=True)
    for part in in_sequence(description["pre_tokenizer"]):
        steps += _pre_tokenizer_steps(part)
    if len(steps) > _MOST_STEPS:
        raise ConversionError(f"it takes {len(steps)} steps, and at most {_MOST_STEPS} fit")
    return steps
