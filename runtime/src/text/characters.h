// Characters, sets of them, and UTF-8.
#pragma once

#include "text/list.h"

namespace edgeflow::text {

// A code point, and above it the flags that tell where it came from. They follow it through the
// tokenizer's steps, wherever those move it.
using Character = uint32_t;
using Characters = Span<Character>;
using Bytes = Span<char>;

constexpr Character kEndOfUnicode = 0x110000;
// It is of a message, so it is never part of a special token.
constexpr Character kInMessage = 1U << 24;
// It stands for the first character of the whole text.
constexpr Character kAtStart = 1U << 25;

inline Character code_point(Character character) { return character & (kInMessage - 1); }
inline Character flags_of(Character character) { return character & ~(kInMessage - 1); }

// Whether `prefix`, which has no flags, stands at the start of `text`.
bool starts_with(Characters text, Characters prefix);
bool starts_with(Bytes text, Bytes prefix);

// How many of the rising `values` are at most `limit`.
Index count_up_to(Span<uint32_t> values, uint32_t limit);

// It holds the characters from the first bound up to the second, the third up to the fourth...
struct CharacterSet {
  Span<uint32_t> bounds;

  bool holds(Character character) const { return count_up_to(bounds, code_point(character)) % 2; }
};

Characters trim_start(Characters text, const CharacterSet& set);
Characters trim_end(Characters text, const CharacterSet& set);

// What stands at the start of some bytes.
struct Utf8 {
  enum Kind { kWhole, kCutShort, kInvalid };

  Kind kind;
  // Where it is not whole, the bytes that one U+FFFD replaces.
  Index length;
  Character character;
};

// `bytes` is not empty.
Utf8 read_utf8(Bytes bytes);
inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }
Index utf8_length(Character character);
Status append_utf8(Character character, List<char>& bytes);
Status append_utf8(Characters text, List<char>& bytes);
// Fails if the text is not UTF-8.
Status append_characters(Bytes text, Character flags, List<Character>& characters);
// Moves bytes to `text`, with U+FFFD for those that are no character. Unless `is_last`, the start
// of a character is left in `bytes`, to wait for its rest.
Status move_whole_characters(List<char>& bytes, bool is_last, List<char>& text);

}  // namespace edgeflow::text
