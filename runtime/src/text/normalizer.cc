#include "text/normalizer.h"

#include <algorithm>

namespace edgeflow::text {
namespace {

// A Hangul syllable is numbered by its leading consonant, its vowel, and its trailing consonant,
// of which number 0 is none.
constexpr Character kFirstSyllable = 0xAC00;
constexpr Character kFirstLeading = 0x1100;
constexpr Character kFirstVowel = 0x1161;
constexpr Character kNoTrailing = 0x11A7;
constexpr Character kLeadings = 19;
constexpr Character kVowels = 21;
constexpr Character kTrailings = 28;
constexpr Character kSyllables = kLeadings * kVowels * kTrailings;

bool is_among(Character point, Character first, Character count) {
  return point >= first && point < first + count;
}

// -1 where it is not there.
Index place_of(Characters rising, Character point) {
  const Index place = count_up_to(rising, point) - 1;
  return place >= 0 && rising[place] == point ? place : -1;
}

int combining_class(const NormalForm& form, Character character) {
  const Index place = place_of(form.marks, code_point(character));
  return place < 0 ? 0 : form.mark_classes[place];
}

Status decompose(const NormalForm& form, Character character, List<Character>& text) {
  const Character point = code_point(character);
  const Character flags = flags_of(character);
  if (is_among(point, kFirstSyllable, kSyllables)) {
    const Character number = point - kFirstSyllable;
    EF_TRY(text.append((kFirstLeading + number / kTrailings / kVowels) | flags));
    EF_TRY(text.append((kFirstVowel + number / kTrailings % kVowels) | flags));
    const Character trailing = number % kTrailings;
    return trailing ? text.append((kNoTrailing + trailing) | flags) : Status{};
  }
  const Index place = place_of(form.decomposed, point);
  if (place < 0) return text.append(character);
  for (uint32_t i = place ? form.ends[place - 1] : 0; i < form.ends[place]; ++i) {
    EF_TRY(text.append(form.expansions[static_cast<Index>(i)] | flags));
  }
  return {};
}

// 0 where the two do not compose.
Character composite_of(const NormalForm& form, Character first, Character second) {
  if (is_among(first, kFirstLeading, kLeadings) && is_among(second, kFirstVowel, kVowels)) {
    return kFirstSyllable + ((first - kFirstLeading) * kVowels + second - kFirstVowel) * kTrailings;
  }
  if (is_among(first, kFirstSyllable, kSyllables) && (first - kFirstSyllable) % kTrailings == 0 &&
      is_among(second, kNoTrailing + 1, kTrailings - 1)) {
    return first + second - kNoTrailing;
  }
  for (Index i = place_of(form.firsts, first); i >= 0 && form.firsts[i] == first; --i) {
    if (form.seconds[i] == second) return form.composites[i];
  }
  return 0;
}

// A character joins the last one of class 0 before it, unless one between has its class or more.
void compose(const NormalForm& form, List<Character>& text) {
  Index kept = 0;
  Index starter = -1;
  int previous_class = 0;
  for (const Character character : text) {
    const int own_class = combining_class(form, character);
    if (starter >= 0 && (starter == kept - 1 || previous_class < own_class)) {
      Character& base = text[starter];
      if (const Character joined = composite_of(form, code_point(base), code_point(character))) {
        base = joined | flags_of(base) | flags_of(character);
        continue;
      }
    }
    if (own_class == 0) starter = kept;
    previous_class = own_class;
    text[kept++] = character;
  }
  text.truncate(kept);
}

}  // namespace

// Sorts each run of marks by class, keeping the order within a class.
Status Normalizer::order_marks(const NormalForm& form, List<Character>& text) {
  marks_.clear();
  for (Index at = 0; at <= text.size(); ++at) {
    if (const int own_class = at < text.size() ? combining_class(form, text[at]) : 0) {
      EF_TRY(marks_.append({own_class, at, text[at]}));
      continue;
    }
    std::sort(marks_.begin(), marks_.end(), [](const Mark& a, const Mark& b) {
      return a.combining_class != b.combining_class ? a.combining_class < b.combining_class
                                                    : a.place < b.place;
    });
    Index place = at - marks_.size();
    for (const Mark& mark : marks_) text[place++] = mark.character;
    marks_.clear();
  }
  return {};
}

Status Normalizer::normalize(const NormalForm& form, Characters text, List<Character>& normal) {
  for (const Character character : text) EF_TRY(decompose(form, character, normal));
  EF_TRY(order_marks(form, normal));
  if (form.composites.size) compose(form, normal);
  return {};
}

}  // namespace edgeflow::text
