#include "text/rewriting.h"

#include "text/pattern.h"

namespace edgeflow::text {
namespace {

// SentencePiece's map, as the tokenizers library applies it, takes a cluster as a whole only up to
// this many bytes of UTF-8.
constexpr Index kLongestMappedCluster = 5;

// Inserted characters count as coming from the same place as `beside`.
Status insert(Characters text, Character beside, List<Character>& rewritten) {
  for (const Character character : text) EF_TRY(rewritten.append(character | flags_of(beside)));
  return {};
}

// The entry for the first character or the first two, or -1.
Index entry_for_start(const CharacterMap& map, Characters text) {
  const Character first = code_point(text[0]);
  const Character second = text.size > 1 ? code_point(text[1]) : 0;
  const Index begin = first ? count_up_to(map.firsts, first - 1) : 0;
  const Index end = count_up_to(map.firsts, first);
  const Index entry = begin + count_up_to(slice(map.seconds, begin, end), second) - 1;
  if (entry < begin) return -1;
  return map.seconds[entry] == 0 || map.seconds[entry] == second ? entry : -1;
}

Characters replacement(const CharacterMap& map, Index entry) {
  const Index begin = entry ? static_cast<Index>(map.ends[entry - 1]) : 0;
  return slice(map.replacements, begin, static_cast<Index>(map.ends[entry]));
}

bool is_short(Characters cluster) {
  Index bytes = 0;
  for (const Character character : cluster) bytes += utf8_length(character);
  return bytes <= kLongestMappedCluster;
}

}  // namespace

Status replace(const Step& step, Characters piece, List<Character>& rewritten) {
  Segments segments(step.pattern, piece);
  for (Segments::Segment segment; segments.next(segment);) {
    EF_TRY(segment.is_match ? insert(step.text, piece[segment.begin], rewritten)
                            : rewritten.extend(slice(piece, segment.begin, segment.end)));
  }
  return {};
}

Status prepend(const Step& step, Characters piece, List<Character>& rewritten) {
  const bool is_present = step.unless_present && starts_with(piece, step.text);
  const bool is_too_late = step.only_first && !(piece[0] & kAtStart);
  if (!is_present && !is_too_late) EF_TRY(insert(step.text, piece[0], rewritten));
  return rewritten.extend(piece);
}

Status surround(const Step& step, Characters piece, List<Character>& rewritten) {
  Segments segments(step.pattern, piece);
  for (Segments::Segment segment; segments.next(segment);) {
    const Characters margin = segment.is_match ? step.text : Characters{};
    EF_TRY(insert(margin, piece[segment.begin], rewritten));
    EF_TRY(rewritten.extend(slice(piece, segment.begin, segment.end)));
    EF_TRY(insert(margin, piece[segment.end - 1], rewritten));
  }
  return {};
}

Status map_characters(const CharacterMap& map, Characters piece, List<Character>& rewritten) {
  for (const Character& character : piece) {
    const Index entry = entry_for_start(map, {&character, 1});
    EF_TRY(entry < 0 ? rewritten.append(character)
                     : insert(replacement(map, entry), character, rewritten));
  }
  return {};
}

Status map_clusters(const Step& step, Characters piece, List<Character>& rewritten) {
  const CharacterMap& map = step.character_map;
  Segments segments(step.pattern, piece);
  for (Segments::Segment segment; segments.next(segment);) {
    const Characters cluster = slice(piece, segment.begin, segment.end);
    const Index entry = is_short(cluster) ? entry_for_start(map, cluster) : -1;
    EF_TRY(entry < 0 ? map_characters(map, cluster, rewritten)
                     : insert(replacement(map, entry), cluster[0], rewritten));
  }
  // In the tokenizers library the result starts the text even if the first character is removed.
  if (rewritten.size()) rewritten[0] |= piece[0] & kAtStart;
  return {};
}

}  // namespace edgeflow::text
