// A model's text tables, checked. schema/text.fbs says what each field means. Everything
// here points into the file's bytes.
#pragma once

#include "text/characters.h"

namespace edgeflow::text {

using Token = int32_t;
using Tokens = Span<Token>;
constexpr Token kNoToken = -1;

struct Pattern {
  Span<uint32_t> starts;
  Span<uint8_t> classes;
  Index columns = 0;
  Span<uint16_t> transitions;
};

struct NormalForm {
  Characters decomposed;
  Span<uint32_t> ends;
  Characters expansions;
  Characters marks;
  Span<uint8_t> mark_classes;
  Characters firsts;
  Characters seconds;
  Characters composites;
};

struct CharacterMap {
  Characters firsts;
  Characters seconds;
  Span<uint32_t> ends;
  Characters replacements;
};

struct AddedToken {
  Characters content;
  Token id = 0;
  bool strips_left = false;
  bool strips_right = false;
  bool single_word = false;
};

enum class Action : uint8_t {
  kFindAddedTokens,
  kNormalize,
  kReplace,
  kPrepend,
  kSplit,
  kSurround,
  kStripLeft,
  kStripRight,
  kMapCharacters,
  kMapClusters
};
enum class Delimiter : uint8_t {
  kIsolated,
  kRemoved,
  kMergedWithPrevious,
  kMergedWithNext,
  kContiguous
};

struct Step {
  Action action = Action::kFindAddedTokens;
  Array<AddedToken> added_tokens;
  NormalForm normal_form;
  Pattern pattern;
  Characters text;
  bool unless_present = false;
  bool only_first = false;
  Delimiter delimiter = Delimiter::kIsolated;
  bool inverted = false;
  CharacterMap character_map;
};

enum TokenFlags : uint8_t { kInWords = 1, kSpecial = 2 };
enum class Algorithm : uint8_t { kBytePairs, kCharacterPairs, kWordPiece, kUnigram, kWordLevel };
enum class Opening : uint8_t { kKept, kWithoutOneSpace, kWithoutSpaceMarks };

struct VocabularyTable {
  Bytes spellings;
  Span<uint16_t> lengths;
  Span<uint8_t> flags;
  Algorithm algorithm = Algorithm::kBytePairs;
  Tokens merged;
  Span<uint16_t> cuts;
  bool whole_words = false;
  Tokens byte_tokens;
  Token unknown = kNoToken;
  bool fuses_unknown = false;
  Bytes space_mark;
  Opening opening = Opening::kKept;
  Bytes continuation_mark;
  Index longest_word = 0;
  Bytes scores;
};

struct Joint {
  bool allowed = false;
  Characters text;
  bool trims_previous = false;
  bool trims_next = false;
};

// kEdge stands before the first message, and after the last.
enum Role : uint8_t { kSystem, kUser, kAssistant, kEdge, kRoleCount };

struct Keyword {
  Role role = kSystem;
  Characters text;
};

struct Chat {
  const char* refusal = "";
  Joint joints[kRoleCount][kRoleCount];
  CharacterSet spaces;
  Span<uint8_t> may_be_empty;
  Characters reasoning_end;
  CharacterSet reasoning_padding;
  Array<Keyword> keywords;
};

struct Tables {
  VocabularyTable vocabulary;
  Array<Step> steps;
  CharacterSet spaces;
  CharacterSet word_characters;
  Tokens tokens_before;
  Tokens tokens_after;
  Tokens stop_tokens;
  Index longest_context = 0;
  Chat chat;
  ef_reply_options defaults = {};
  bool encodes_only = false;
  Characters prefix;
  bool truncates_left = false;
  bool may_be_empty = false;
};

// Checks them in full, so that nothing that walks them needs to.
Status load_tables(Span<uint8_t> bytes, Heap& heap, Tables& tables);
Status check_options(const ef_reply_options& options);

}  // namespace edgeflow::text
