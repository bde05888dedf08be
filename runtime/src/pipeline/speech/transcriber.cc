#include "pipeline/speech/transcriber.h"

#include <algorithm>
#include <cmath>

#include "platform/cpu.h"
#include "text/reply_text.h"

namespace edgeflow::pipeline {
namespace {

// The graph checks the rate too, but silence never reaches it, and windows are cut before it.
constexpr int32_t kLowestRate = 1000;
constexpr int32_t kHighestRate = 768000;
// One step of 16-bit sound, which is what dither leaves of silence.
constexpr float kLoudestSilence = 0x1p-15F;
// Where two CTC windows meet, each has this part of its length only as context.
constexpr Index kContextDivisor = 6;

// Speech models make up words for silence.
bool is_silent(Span<float> samples) {
  return std::all_of(samples.begin(), samples.end(),
                     [](float sample) { return std::fabs(sample) <= kLoudestSilence; });
}

// The most samples that last no longer than that.
Index samples_in(double seconds, const Sound& sound) {
  constexpr double kRoundingError = 1e-6;
  const double count = seconds * sound.rate + kRoundingError;
  return static_cast<Index>(std::min(count, static_cast<double>(sound.samples.size)));
}

bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

void trim(text::List<char>& text) {
  while (text.size() && is_space(text.last())) text.truncate(text.size() - 1);
  text.drop_first(std::find_if_not(text.begin(), text.end(), is_space) - text.begin());
}

// In place, since a replacement is never longer.
void replace_all(const Replacement& replacement, text::List<char>& text) {
  Index written = 0;
  for (Index read = 0; read < text.size();) {
    if (text::starts_with(text::slice(text.span(), read, text.size()), replacement.from)) {
      for (const char byte : replacement.to) text[written++] = byte;
      read += replacement.from.size;
    } else {
      text[written++] = text[read++];
    }
  }
  text.truncate(written);
}

}  // namespace

Status Transcriber::create(Index signature) {
  signature_ = signature;
  EF_TRY(load_transcription(runner_.model(), heap_, tables_));
  return tables_.is_whisper ? whisper_.create() : Status{};
}

Status Transcriber::transcribe(const Sound& sound, const char* language, ef_result& result) {
  const StandardFloatMode mode;
  EF_REQUIRE(sound.rate >= kLowestRate && sound.rate <= kHighestRate,
             "the sample rate must be from {} to {} Hz, not {}", kLowestRate, kHighestRate,
             sound.rate);
  EF_REQUIRE(tables_.is_whisper || !language, "this model cannot be told a language");
  if (tables_.is_whisper) EF_TRY(whisper_.begin(language));
  tokens_.clear();
  if (!is_silent(sound.samples)) {
    EF_TRY(tables_.is_whisper ? decode_whisper(sound, result) : decode_ctc(sound));
  }
  return spell(result.text);
}

Status Transcriber::run(const Sound& sound, Type type, int rank, Tensor& output) {
  EF_TRY(runner_.run(signature_, {tensor_over(sound.samples.data, EF_FLOAT32, {sound.samples.size}),
                                  tensor_over(&sound.rate, EF_INT32, {})}));
  if (runner_.model().signatures[signature_].outputs.size() == 1) {
    output = runner_.output(0);
    if (output.type == type && output.shape.rank == rank) return {};
  }
  return fail(EF_BAD_MODEL, "the model's pipeline does not give what its transcription needs");
}

Status Transcriber::decode_ctc(const Sound& sound) {
  const Index count = sound.samples.size;
  const bool is_whole = samples_in(tables_.ctc.longest_seconds, sound) == count;
  const Index window = is_whole ? count : samples_in(tables_.ctc.window_seconds, sound);
  const Index context = window / kContextDivisor;
  for (Index start = 0;; start += window - 2 * context) {
    const Index length = lesser(window, count - start);
    const bool is_last = start + length == count;
    Tensor best;
    runner_.interpreter().reset_state();
    EF_TRY(run({text::slice(sound.samples, start, start + length), sound.rate}, EF_INT32, 1, best));
    const auto frame_at = [&](int64_t sample) {
      return static_cast<Index>((sample * best.count() + length - 1) / length);
    };
    const Index end = frame_at(is_last ? length : length - context);
    for (Index frame = frame_at(start ? context : 0); frame < end; ++frame) {
      const Token token = best.as<Token>()[frame];
      // The blank stays between the tokens that it parts, and is spelled as nothing.
      if (!tokens_.size() || tokens_.last() != token) EF_TRY(tokens_.append(token));
    }
    if (is_last) return {};
  }
}

Status Transcriber::decode_whisper(const Sound& sound, ef_result& result) {
  Tensor features;
  EF_TRY(run(sound, EF_FLOAT32, 3, features));
  return whisper_.decode(features, tokens_, result.unfinished_windows);
}

Status Transcriber::spell(ef_text& text) {
  const Span<uint32_t> ends = tables_.ends;
  bytes_.clear();
  for (const Token token : tokens_) {
    if (token < 0 || token >= ends.size) continue;  // such as a timestamp
    const auto first = static_cast<Index>(token ? ends[token - 1] : 0);
    EF_TRY(bytes_.extend(text::slice(tables_.spellings, first, static_cast<Index>(ends[token]))));
  }
  trim(bytes_);
  for (const Replacement& each : tables_.replacements) replace_all(each, bytes_);
  text_.clear();
  EF_TRY(text::move_whole_characters(bytes_, /*is_last=*/true, text_));
  return text::as_c_text(text_, text);
}

}  // namespace edgeflow::pipeline
