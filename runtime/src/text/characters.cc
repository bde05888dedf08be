#include "text/characters.h"

#include <algorithm>

namespace edgeflow::text {

bool starts_with(Characters text, Characters prefix) {
  if (prefix.size > text.size) return false;
  for (Index i = 0; i < prefix.size; ++i) {
    if (code_point(text[i]) != prefix[i]) return false;
  }
  return true;
}

bool starts_with(Bytes text, Bytes prefix) {
  return prefix.size <= text.size && std::equal(prefix.begin(), prefix.end(), text.begin());
}

Index count_up_to(Span<uint32_t> values, uint32_t limit) {
  return std::upper_bound(values.begin(), values.end(), limit) - values.begin();
}

Characters trim_start(Characters text, const CharacterSet& set) {
  while (text.size && set.holds(text[0])) text = slice(text, 1, text.size);
  return text;
}

Characters trim_end(Characters text, const CharacterSet& set) {
  while (text.size && set.holds(text[text.size - 1])) --text.size;
  return text;
}

Utf8 read_utf8(Bytes bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {Utf8::kWhole, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8::kInvalid, 1, 0};
  const Index length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates, and what lies beyond Unicode.
  uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  Character character = lead & (0x7FU >> length);
  for (Index i = 1; i < length; ++i) {
    if (i == bytes.size) return {Utf8::kCutShort, i, 0};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (byte < least || byte > most) return {Utf8::kInvalid, i, 0};
    character = character << 6 | (byte & 0x3FU);
    least = 0x80;
    most = 0xBF;
  }
  return {Utf8::kWhole, length, character};
}

Index utf8_length(Character character) {
  const Character point = code_point(character);
  return point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
}

Status append_utf8(Character character, List<char>& bytes) {
  constexpr uint8_t kLeadByLength[] = {0, 0, 0xC0, 0xE0, 0xF0};
  Character rest = code_point(character);
  const Index length = utf8_length(character);
  char encoded[4];
  for (Index i = length - 1; i > 0; --i, rest >>= 6) {
    encoded[i] = static_cast<char>(0x80 | (rest & 0x3F));
  }
  encoded[0] = static_cast<char>(kLeadByLength[length] | rest);
  return bytes.extend({encoded, length});
}

Status append_utf8(Characters text, List<char>& bytes) {
  for (const Character character : text) EF_TRY(append_utf8(character, bytes));
  return {};
}

Status append_characters(Bytes text, Character flags, List<Character>& characters) {
  for (Index at = 0; at < text.size;) {
    const Utf8 next = read_utf8(slice(text, at, text.size));
    EF_REQUIRE(next.kind == Utf8::kWhole, "the text is not valid UTF-8 at byte {}", at);
    EF_TRY(characters.append(next.character | flags));
    at += next.length;
  }
  return {};
}

Status move_whole_characters(List<char>& bytes, bool is_last, List<char>& text) {
  constexpr Character kReplacement = 0xFFFD;
  Index at = 0;
  while (at < bytes.size()) {
    const Utf8 next = read_utf8(slice(bytes.span(), at, bytes.size()));
    if (next.kind == Utf8::kCutShort && !is_last) break;
    EF_TRY(append_utf8(next.kind == Utf8::kWhole ? next.character : kReplacement, text));
    at += next.length;
  }
  bytes.drop_first(at);
  return {};
}

}  // namespace edgeflow::text
