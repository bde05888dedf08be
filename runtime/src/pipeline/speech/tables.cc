#include "pipeline/speech/tables.h"

#include <algorithm>
#include <cstring>

#include "model/fields.h"

namespace edgeflow::pipeline {
namespace {

using Table = FlatBuffer::Table;

// These keep a damaged file from making the work endless, or a count from overflowing.
constexpr double kShortestSeconds = 0.01;
constexpr double kLongestSeconds = 3600;
constexpr Index kMostPositions = 1 << 16;
// The start, a language, a task and no_timestamps_token.
constexpr Index kStatedPromptLength = 4;

Status require(bool condition, const char* what) {
  if (condition) return {};
  return fail(EF_BAD_MODEL, "the file is damaged: its transcription's {} is not valid", what);
}

text::Bytes bytes_of(const char* text) { return {text, static_cast<Index>(std::strlen(text))}; }

Status load_text(const Table& table, Heap& heap, Transcription& transcription) {
  using Field = fields::Transcription;
  transcription.spellings = table.vector<char>(Field::kSpellings);
  const auto ends = transcription.ends = table.vector<uint32_t>(Field::kEnds);
  EF_TRY(require(ends.size && std::is_sorted(ends.begin(), ends.end()) &&
                     ends[ends.size - 1] == static_cast<size_t>(transcription.spellings.size),
                 "vocabulary"));
  EF_TRY(transcription.replacements.create(heap, table.count(Field::kReplaced)));
  Index i = 0;
  for (Replacement& each : transcription.replacements) {
    each.from = bytes_of(table.string(Field::kReplaced, i));
    each.to = bytes_of(table.string(Field::kReplacements, i++));
    EF_TRY(require(each.from.size && each.to.size <= each.from.size, "list of replacements"));
  }
  return {};
}

Status load_ctc(const Table& table, CtcDecoding& ctc) {
  ctc.longest_seconds = table.scalar<double>(fields::CtcDecoding::kLongestSeconds);
  ctc.window_seconds = table.scalar<double>(fields::CtcDecoding::kWindowSeconds);
  return require(ctc.window_seconds >= kShortestSeconds &&
                     ctc.window_seconds <= ctc.longest_seconds &&
                     ctc.longest_seconds <= kLongestSeconds,
                 "window");
}

bool is_one_port(const Array<Port>& ports, Type type, int rank) {
  return ports.size() == 1 && ports[0].type == type && ports[0].shape.rank == rank;
}

Status load_signatures(const Table& table, const Model& model, WhisperDecoding& whisper) {
  const auto encoder = table.scalar<uint32_t>(fields::WhisperDecoding::kEncoder);
  const auto decoder = table.scalar<uint32_t>(fields::WhisperDecoding::kDecoder);
  EF_TRY(require(std::max(encoder, decoder) < static_cast<size_t>(model.signatures.size()),
                 "choice of signatures"));
  whisper.encoder = static_cast<Index>(encoder);
  whisper.decoder = static_cast<Index>(decoder);

  const Array<Port>& features = model.signatures[whisper.encoder].inputs;
  EF_TRY(require(is_one_port(features, EF_FLOAT32, 3), "encoder"));
  whisper.bands = features[0].shape[1];
  whisper.window_frames = features[0].shape[2];
  EF_TRY(require(whisper.bands > 0 && whisper.window_frames > 0, "encoder"));

  const Signature& decoding = model.signatures[whisper.decoder];
  EF_TRY(require(
      is_one_port(decoding.inputs, EF_INT32, 1) && is_one_port(decoding.outputs, EF_FLOAT32, 1),
      "decoder"));
  whisper.score_count = decoding.outputs[0].shape[0];
  return require(whisper.score_count > 0 && whisper.score_count < INT32_MAX, "decoder");
}

Status check_tokens(const WhisperDecoding& whisper) {
  const auto exists = [&](Token token) { return token >= 0 && token < whisper.score_count; };
  const auto all_exist = [&](Tokens list) { return std::all_of(list.begin(), list.end(), exists); };
  bool valid = exists(whisper.end_token) && exists(whisper.no_timestamps_token) &&
               whisper.end_token < whisper.no_timestamps_token &&
               (exists(whisper.task_token) || whisper.task_token == kNoToken) &&
               all_exist(whisper.suppressed) && all_exist(whisper.suppressed_at_start);
  bool can_detect = whisper.languages.size() > 0;
  for (const Language& language : whisper.languages) {
    valid &= exists(language.token) || language.token == kNoToken;
    can_detect &= exists(language.token);
  }
  for (Index i = 0; i < whisper.prompt.size; ++i) {
    valid &= exists(whisper.prompt[i]) || (i == 1 && whisper.prompt[i] == kNoToken && can_detect);
  }
  return require(valid && whisper.prompt.size, "choice of tokens");
}

Status load_whisper(const Table& table, const Model& model, Heap& heap, WhisperDecoding& whisper) {
  using Field = fields::WhisperDecoding;
  EF_TRY(load_signatures(table, model, whisper));
  const Tokens language_tokens = table.vector<Token>(Field::kLanguageTokens);
  EF_TRY(whisper.languages.create(heap, language_tokens.size));
  for (Index i = 0; i < language_tokens.size; ++i) {
    whisper.languages[i] = {table.string(Field::kLanguages, i), language_tokens[i]};
  }
  whisper.prompt = table.vector<Token>(Field::kPrompt);
  whisper.task_token = table.scalar<Token>(Field::kTaskToken);
  whisper.end_token = table.scalar<Token>(Field::kEndToken);
  whisper.no_timestamps_token = table.scalar<Token>(Field::kNoTimestampsToken);
  whisper.suppressed = table.vector<Token>(Field::kSuppressed);
  whisper.suppressed_at_start = table.vector<Token>(Field::kSuppressedAtStart);
  whisper.latest_first_timestamp = table.scalar<int32_t>(Field::kLatestFirstTimestamp);
  whisper.always_timestamps = table.scalar<uint8_t>(Field::kAlwaysTimestamps) != 0;
  whisper.positions = table.scalar<int32_t>(Field::kPositions);
  whisper.most_new_tokens = table.scalar<int32_t>(Field::kMostNewTokens);
  EF_TRY(check_tokens(whisper));
  return require(whisper.positions > greater(whisper.prompt.size + 1, kStatedPromptLength) &&
                     whisper.positions <= kMostPositions && whisper.most_new_tokens > 0 &&
                     whisper.latest_first_timestamp >= 0 &&
                     whisper.latest_first_timestamp <= whisper.score_count,
                 "set of limits");
}

}  // namespace

Status load_transcription(const Model& model, Heap& heap, Transcription& transcription) {
  using Field = fields::Transcription;
  FlatBuffer buffer = model.graph_section;
  const Table table =
      buffer.root().table(fields::Model::kPipeline).table(fields::Pipeline::kTranscription);
  EF_TRY(load_text(table, heap, transcription));
  transcription.is_whisper = table.has(Field::kWhisper);
  if (transcription.is_whisper) {
    EF_TRY(load_whisper(table.table(Field::kWhisper), model, heap, transcription.whisper));
  } else if (table.has(Field::kCtc)) {
    EF_TRY(load_ctc(table.table(Field::kCtc), transcription.ctc));
  } else {
    return fail(EF_BAD_MODEL, "the model transcribes in a way that needs a newer runtime");
  }
  return require(!buffer.damaged(), "table");
}

}  // namespace edgeflow::pipeline
