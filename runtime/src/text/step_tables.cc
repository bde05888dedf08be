#include "text/step_tables.h"

#include <algorithm>

#include "text/fields.h"

namespace edgeflow::text {
namespace {

// Whether `ends` cuts all of `whole` into short parts.
bool cuts_into_parts(Span<uint32_t> ends, Characters whole) {
  int64_t start = 0;
  for (const int64_t end : ends) {
    if (end < start || end - start > kLongestInsertion) return false;
    start = end;
  }
  return start == whole.size;
}

Status read(TableReader& reader, const Table& table, AddedToken& token) {
  using Field = fields::AddedToken;
  EF_TRY(reader.read_characters(table, Field::kContent, token.content));
  token.id = table.scalar<Token>(Field::kId);
  EF_VALID(token.content.size > 0 && reader.is_token(token.id), "an added token");
  token.strips_left = read_flag(table, Field::kStripsLeft);
  token.strips_right = read_flag(table, Field::kStripsRight);
  token.single_word = read_flag(table, Field::kSingleWord);
  return {};
}

Status check_order(const Array<AddedToken>& tokens) {
  for (Index i = 1; i < tokens.size(); ++i) {
    const Characters a = tokens[i - 1].content;
    const Characters b = tokens[i].content;
    EF_VALID(std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end()),
             "the order of the added tokens");
  }
  return {};
}

Status read(TableReader& reader, const Table& table, NormalForm& form) {
  using Field = fields::NormalForm;
  EF_TRY(reader.read_rising(table, Field::kDecomposed, form.decomposed));
  EF_TRY(reader.read_rising(table, Field::kEnds, form.ends));
  EF_TRY(reader.read_characters(table, Field::kExpansions, form.expansions));
  EF_VALID(form.ends.size == form.decomposed.size, "a normal form");
  EF_VALID(cuts_into_parts(form.ends, form.expansions), "a decomposition");

  EF_TRY(reader.read_rising(table, Field::kMarks, form.marks));
  form.mark_classes = table.vector<uint8_t>(Field::kMarkClasses);
  EF_VALID(form.mark_classes.size == form.marks.size, "the list of marks");

  EF_TRY(reader.read_characters(table, Field::kFirsts, form.firsts));
  EF_TRY(reader.read_characters(table, Field::kSeconds, form.seconds));
  EF_TRY(reader.read_characters(table, Field::kComposites, form.composites));
  EF_VALID(form.seconds.size == form.firsts.size && form.composites.size == form.firsts.size &&
               std::is_sorted(form.firsts.begin(), form.firsts.end()),
           "the list of compositions");
  return {};
}

Status read(TableReader& reader, const Table& table, CharacterMap& map) {
  using Field = fields::CharacterMap;
  EF_TRY(reader.read_characters(table, Field::kFirsts, map.firsts));
  EF_TRY(reader.read_characters(table, Field::kSeconds, map.seconds));
  EF_TRY(reader.read_vector(table, Field::kEnds, map.ends));
  EF_TRY(reader.read_characters(table, Field::kReplacements, map.replacements));
  EF_VALID(map.seconds.size == map.firsts.size && map.ends.size == map.firsts.size &&
               cuts_into_parts(map.ends, map.replacements),
           "a map of characters");
  for (Index i = 1; i < map.firsts.size; ++i) {
    const bool is_tied = map.firsts[i - 1] == map.firsts[i];
    const Characters deciding = is_tied ? map.seconds : map.firsts;
    EF_VALID(deciding[i - 1] < deciding[i], "a list's order");
  }
  return {};
}

Status read(TableReader& reader, const Table& table, Pattern& pattern) {
  using Field = fields::Pattern;
  EF_TRY(reader.read_rising(table, Field::kStarts, pattern.starts));
  EF_TRY(reader.read_vector(table, Field::kClasses, pattern.classes));
  EF_TRY(reader.read_vector(table, Field::kTransitions, pattern.transitions));
  pattern.columns = table.scalar<int32_t>(Field::kColumns);
  EF_VALID(pattern.starts.size > 0 && pattern.starts[0] == 0 &&
               pattern.classes.size == pattern.starts.size && pattern.columns > 1,
           "a pattern");
  for (const uint8_t each : pattern.classes) EF_VALID(each < pattern.columns - 1, "a class");
  const Index states = pattern.transitions.size / pattern.columns;
  EF_VALID(states >= 2, "a pattern");
  for (const uint16_t entry : pattern.transitions) EF_VALID(entry / 2 < states, "a transition");
  return {};
}

}  // namespace

Status load_step(TableReader& reader, const Table& table, Heap& heap, Step& step) {
  using Field = fields::Step;
  EF_TRY(read_enum(table, Field::kAction, Action::kMapClusters, step.action));
  EF_TRY(read_enum(table, Field::kDelimiter, Delimiter::kContiguous, step.delimiter));
  EF_TRY(reader.read_characters(table, Field::kText, step.text));
  EF_VALID(step.text.size <= kLongestInsertion, "a step's text");
  step.unless_present = read_flag(table, Field::kUnlessPresent);
  step.only_first = read_flag(table, Field::kOnlyFirst);
  step.inverted = read_flag(table, Field::kInverted);
  switch (step.action) {
    case Action::kFindAddedTokens:
      EF_TRY(step.added_tokens.create(heap, table.count(Field::kAddedTokens)));
      for (Index i = 0; i < step.added_tokens.size(); ++i) {
        EF_TRY(read(reader, table.table(Field::kAddedTokens, i), step.added_tokens[i]));
      }
      return check_order(step.added_tokens);
    case Action::kNormalize:
      return read(reader, table.table(Field::kNormalForm), step.normal_form);
    case Action::kReplace:
    case Action::kSplit:
    case Action::kSurround:
      return read(reader, table.table(Field::kPattern), step.pattern);
    case Action::kMapClusters:
      EF_TRY(read(reader, table.table(Field::kPattern), step.pattern));
      [[fallthrough]];
    case Action::kMapCharacters:
      return read(reader, table.table(Field::kCharacterMap), step.character_map);
    case Action::kPrepend:
    case Action::kStripLeft:
    case Action::kStripRight:
      break;
  }
  return {};
}

}  // namespace edgeflow::text
