#include "text/tables.h"

#include <cfloat>

#include "text/fields.h"
#include "text/step_tables.h"

namespace edgeflow::text {
namespace {

constexpr uint32_t kVersion = 2;
constexpr Index kMostTokens = 1 << 24;
constexpr Index kMostSteps = 32;

class Loader : TableReader {
 public:
  Loader(Span<uint8_t> bytes, Heap& heap, Tables& tables)
      : TableReader(bytes, tables.vocabulary),
        buffer_(bytes.data, bytes.size),
        heap_(heap),
        tables_(tables) {}

  Status load() {
    const Table root = buffer_.root();
    const auto version = root.scalar<uint32_t>(fields::Text::kVersion);
    if (version > kVersion) {
      return fail(EF_BAD_MODEL,
                  "the file is damaged, or newer than this runtime: its text tables have version "
                  "{}, and this runtime reads version {}",
                  version, kVersion);
    }
    const Status status = read(root);
    EF_VALID(!buffer_.damaged(), "an offset");
    return status;
  }

 private:
  template <typename T>
  Status read_all(const Table& parent, int field, Array<T>& items) {
    EF_TRY(items.create(heap_, parent.count(field)));
    for (Index i = 0; i < items.size(); ++i) EF_TRY(read(parent.table(field, i), items[i]));
    return {};
  }

  Status read(const Table& table, Step& step) { return load_step(*this, table, heap_, step); }

  Status read(const Table& root) {
    using Field = fields::Text;
    EF_TRY(read(root.table(Field::kVocabulary), tables_.vocabulary));
    EF_VALID(root.count(Field::kSteps) <= kMostSteps, "the number of steps");
    EF_TRY(read_all(root, Field::kSteps, tables_.steps));
    EF_TRY(read_rising(root, Field::kSpaces, tables_.spaces.bounds));
    EF_TRY(read_rising(root, Field::kWordCharacters, tables_.word_characters.bounds));
    EF_TRY(read_tokens(root, Field::kTokensBefore, tables_.tokens_before));
    EF_TRY(read_tokens(root, Field::kTokensAfter, tables_.tokens_after));
    EF_TRY(read_tokens(root, Field::kStopTokens, tables_.stop_tokens));
    tables_.longest_context = root.scalar<int32_t>(Field::kLongestContext);
    EF_VALID(tables_.longest_context > 0, "the longest context");
    tables_.encodes_only = read_flag(root, Field::kEncodesOnly);
    EF_TRY(read_characters(root, Field::kPrefix, tables_.prefix));
    tables_.truncates_left = read_flag(root, Field::kTruncatesLeft);
    tables_.may_be_empty = read_flag(root, Field::kMayBeEmpty);
    EF_TRY(read(root.table(Field::kChat), tables_.chat));
    return read(root.table(Field::kSampling), tables_.defaults);
  }

  Status read(const Table& table, VocabularyTable& words) {
    using Field = fields::Vocabulary;
    words.spellings = table.vector<char>(Field::kSpellings);
    words.lengths = table.vector<uint16_t>(Field::kLengths);
    words.flags = table.vector<uint8_t>(Field::kFlags);
    const Index count = words.lengths.size;
    EF_VALID(count > 0 && count <= kMostTokens && words.flags.size == count, "the vocabulary");
    int64_t total = 0;
    for (const uint16_t length : words.lengths) total += length;
    EF_VALID(total == words.spellings.size, "a token's length");
    for (const uint8_t flags : words.flags) EF_VALID(flags <= (kInWords | kSpecial), "a flag");

    EF_TRY(read_enum(table, Field::kAlgorithm, Algorithm::kWordLevel, words.algorithm));
    EF_TRY(read_tokens(table, Field::kMerged, words.merged));
    words.cuts = table.vector<uint16_t>(Field::kCuts);
    EF_VALID(words.cuts.size == words.merged.size, "the list of merges");
    for (Index i = 0; i < words.cuts.size; ++i) {
      EF_VALID(words.cuts[i] > 0 && words.cuts[i] < words.lengths[words.merged[i]], "a merge");
    }
    words.whole_words = read_flag(table, Field::kWholeWords);
    words.continuation_mark = table.vector<char>(Field::kContinuationMark);
    words.longest_word = table.scalar<int32_t>(Field::kLongestWord);
    EF_VALID(words.continuation_mark.size <= kLongestInsertion && words.longest_word >= 0,
             "a word's form");
    words.scores = table.vector<char>(Field::kScores);
    const Index scored = words.algorithm == Algorithm::kUnigram ? count + 1 : 0;
    EF_VALID(words.scores.size == scored * Index{sizeof(double)}, "the list of scores");

    words.byte_tokens = table.vector<Token>(Field::kByteTokens);
    EF_VALID(words.byte_tokens.size == 0 || words.byte_tokens.size == 256, "the list of bytes");
    for (const Token token : words.byte_tokens) {
      EF_VALID(token == kNoToken || is_token(token), "a byte's token");
    }
    words.unknown = table.scalar<Token>(Field::kUnknown, kNoToken);
    EF_VALID(words.unknown == kNoToken || is_token(words.unknown), "the unknown token");
    words.fuses_unknown = read_flag(table, Field::kFusesUnknown);
    words.space_mark = table.vector<char>(Field::kSpaceMark);
    return read_enum(table, Field::kOpening, Opening::kWithoutSpaceMarks, words.opening);
  }

  Status read(const Table& table, Chat& chat) {
    using Field = fields::Chat;
    chat.refusal = table.string(Field::kRefusal);
    if (*chat.refusal) return {};
    EF_VALID(table.count(Field::kJoints) == Index{kRoleCount} * kRoleCount, "the chat template");
    Index next = 0;
    for (auto& row : chat.joints) {
      for (Joint& joint : row) EF_TRY(read(table.table(Field::kJoints, next++), joint));
    }
    chat.may_be_empty = table.vector<uint8_t>(Field::kMayBeEmpty);
    EF_VALID(chat.may_be_empty.size == kEdge, "the chat template");
    EF_TRY(read_rising(table, Field::kSpaces, chat.spaces.bounds));
    EF_TRY(read_characters(table, Field::kReasoningEnd, chat.reasoning_end));
    EF_TRY(read_rising(table, Field::kReasoningPadding, chat.reasoning_padding.bounds));
    return read_all(table, Field::kKeywords, chat.keywords);
  }

  Status read(const Table& table, Keyword& keyword) {
    EF_TRY(read_enum(table, fields::Keyword::kRole, kAssistant, keyword.role));
    return read_characters(table, fields::Keyword::kText, keyword.text);
  }

  Status read(const Table& table, Joint& joint) {
    using Field = fields::Joint;
    joint.allowed = read_flag(table, Field::kAllowed);
    joint.trims_previous = read_flag(table, Field::kTrimsPrevious);
    joint.trims_next = read_flag(table, Field::kTrimsNext);
    return read_characters(table, Field::kText, joint.text);
  }

  static Status read(const Table& table, ef_reply_options& options) {
    using Field = fields::Sampling;
    options.max_tokens = table.scalar<int32_t>(Field::kMaxTokens, -1);
    options.top_k = table.scalar<int32_t>(Field::kTopK);
    options.temperature = table.scalar<float>(Field::kTemperature);
    options.top_p = table.scalar<float>(Field::kTopP, 1);
    options.min_p = table.scalar<float>(Field::kMinP);
    options.repetition_penalty = table.scalar<float>(Field::kRepetitionPenalty, 1);
    EF_VALID(check_options(options).ok(), "a default of sampling");
    return {};
  }

  FlatBuffer buffer_;
  Heap& heap_;
  Tables& tables_;
};

// False for NaN.
bool is_within(float value, float least, float most) { return value >= least && value <= most; }

}  // namespace

Status load_tables(Span<uint8_t> bytes, Heap& heap, Tables& tables) {
  return Loader(bytes, heap, tables).load();
}

Status check_options(const ef_reply_options& options) {
  EF_REQUIRE(options.max_tokens >= -1, "max_tokens cannot be {}", options.max_tokens);
  EF_REQUIRE(options.top_k >= 0, "top_k cannot be {}", options.top_k);
  EF_REQUIRE(is_within(options.temperature, 0, FLT_MAX),
             "temperature must be finite, and 0 or more");
  EF_REQUIRE(is_within(options.top_p, 0, 1), "top_p must be from 0 to 1");
  EF_REQUIRE(is_within(options.min_p, 0, 1), "min_p must be from 0 to 1");
  EF_REQUIRE(is_within(options.repetition_penalty, FLT_MIN, FLT_MAX),
             "repetition_penalty must be finite, and above 0");
  return {};
}

}  // namespace edgeflow::text
