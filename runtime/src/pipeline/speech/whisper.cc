#include "pipeline/speech/whisper.h"

#include <algorithm>
#include <cstring>

#include "scalar/float64_math.h"

namespace edgeflow::pipeline {
namespace {

// The encoder's second convolution halves the number of frames.
constexpr Index kFramesPerTimestamp = 2;
constexpr Index kLanguagePlace = 1;

}  // namespace

Status Whisper::create() {
  EF_TRY(bans_.fill(tables_.score_count, 0));
  for (const Token token : tables_.suppressed) bans_[token] |= kAlways;
  for (const Token token : tables_.suppressed_at_start) bans_[token] |= kAtStart;
  EF_TRY(window_.resize(capped_product(tables_.bands, tables_.window_frames)));
  return runner_.interpreter().set_cache_capacity(tables_.positions);
}

Status Whisper::begin(const char* language) {
  prompt_.clear();
  if (!language) return prompt_.extend(tables_.prompt);
  for (const Language& known : tables_.languages) {
    if (std::strcmp(known.code, language) != 0) continue;
    if (known.token == kNoToken) return prompt_.extend(tables_.prompt);
    for (const Token token : {tables_.prompt[0], known.token, tables_.task_token}) {
      if (token != kNoToken) EF_TRY(prompt_.append(token));
    }
    return {};
  }
  EF_REQUIRE(tables_.languages.size() != 1, "this model knows only the language \"{}\", not \"{}\"",
             tables_.languages[0].code, language);
  return fail(EF_BAD_INPUT, "this model has no language \"{}\"; give a code such as \"en\"",
              language);
}

Status Whisper::decode(const Tensor& features, text::List<Token>& tokens,
                       size_t& unfinished_windows) {
  if (features.shape[0] != 1 || features.shape[1] != tables_.bands) {
    return fail(EF_BAD_MODEL, "the model's encoder cannot take features of {}", features.shape);
  }
  // A run's outputs last only until the next run.
  features_.clear();
  EF_TRY(features_.extend({features.as<float>(), features.count()}));
  const Index all_frames = features.shape[2];
  writes_timestamps_ = tables_.always_timestamps || all_frames > tables_.window_frames;
  if (!writes_timestamps_) EF_TRY(prompt_.append(tables_.no_timestamps_token));

  for (Index first = 0; first < all_frames;) {
    const Index frames = lesser(all_frames - first, tables_.window_frames);
    bool is_finished = false;
    EF_TRY(encode(first, frames));
    EF_TRY(write(is_finished));
    const Index taken = keep_whole_phrases(frames);
    // What the whole phrases leave is heard again in the next window, so nothing is lost there.
    if (!is_finished && taken >= frames) ++unfinished_windows;
    EF_TRY(tokens.extend(written_.span()));
    first += taken;
  }
  return {};
}

Status Whisper::encode(Index first_frame, Index frames) {
  const Index all_frames = features_.size() / tables_.bands;
  for (Index band = 0; band < tables_.bands; ++band) {
    float* row = &window_[band * tables_.window_frames];
    std::copy_n(&features_[band * all_frames + first_frame], frames, row);
    std::fill(row + frames, row + tables_.window_frames, 0.0F);
  }
  const Shape shape = {1, tables_.bands, tables_.window_frames};
  EF_TRY(runner_.run(tables_.encoder, {tensor_over(window_.begin(), EF_FLOAT32, shape)}));
  return runner_.interpreter().truncate_cache(0);
}

Status Whisper::read(Tokens tokens, const float*& scores) {
  EF_TRY(runner_.run(tables_.decoder, {tensor_over(tokens.data, EF_INT32, {tokens.size})}));
  const Tensor& output = runner_.output(0);
  if (!fits_port(output, runner_.model().signatures[tables_.decoder].outputs[0])) {
    return fail(EF_BAD_MODEL, "the model's scores are not of the shape that it declares");
  }
  scores = output.as<float>();
  return {};
}

// The language is the one that the model would write first. Later windows keep it.
Status Whisper::read_prompt(const float*& scores) {
  const bool detects = prompt_.size() > kLanguagePlace && prompt_[kLanguagePlace] == kNoToken;
  if (!detects) return read(prompt_.span(), scores);
  EF_TRY(read(text::slice(prompt_.span(), 0, kLanguagePlace), scores));
  Token best = tables_.languages[0].token;
  for (const Language& language : tables_.languages) {
    if (scores[language.token] > scores[best]) best = language.token;
  }
  prompt_[kLanguagePlace] = best;
  return read(text::slice(prompt_.span(), kLanguagePlace, prompt_.size()), scores);
}

Status Whisper::write(bool& is_finished) {
  const Index limit = lesser(tables_.most_new_tokens, tables_.positions - prompt_.size());
  const float* scores = nullptr;
  written_.clear();
  EF_TRY(read_prompt(scores));
  while (true) {
    const Token token =
        writes_timestamps_ ? best_with_timestamps(scores) : best_of(scores, 0, tables_.score_count);
    is_finished = token == tables_.end_token || token == kNoToken;
    if (is_finished) return {};
    EF_REQUIRE(scores[token] == scores[token], "the model's scores are not numbers for this sound");
    EF_TRY(written_.append(token));
    if (written_.size() == limit) return {};
    EF_TRY(read({&token, 1}, scores));
  }
}

Token Whisper::best_of(const float* scores, Index first, Index end) const {
  while (first < end && is_banned(first)) ++first;
  if (first >= end) return kNoToken;
  Index best = first;
  for (Index token = first + 1; token < end; ++token) {
    if (scores[token] > scores[best] && !is_banned(token)) best = token;
  }
  return static_cast<Token>(best);
}

Token Whisper::best_with_timestamps(const float* scores) const {
  const Index count = written_.size();
  if (!count) {
    const Index end = first_timestamp() + tables_.latest_first_timestamp + 1;
    return best_of(scores, first_timestamp(), lesser(end, tables_.score_count));
  }
  // Words follow a timestamp that opens a phrase. After one that closes it, they must not.
  const bool follows_timestamp = is_timestamp(written_.last());
  const bool opened = follows_timestamp && (count == 1 || is_timestamp(written_[count - 2]));
  const bool closed = follows_timestamp && !opened;
  const Token word = best_of(scores, closed ? tables_.end_token : 0, tables_.no_timestamps_token);
  if (opened) return word;

  // Time never goes back, and a phrase takes some.
  Index earliest = first_timestamp();
  for (const Token token : written_) {
    if (is_timestamp(token)) earliest = closed ? token : token + 1;
  }
  const Token timestamp = best_of(scores, earliest, tables_.score_count);
  if (word == kNoToken) return timestamp;
  // Neighbouring times share a pause's chance, so all of them together compete with the best word.
  double odds = 0;
  for (Index token = earliest; token < tables_.score_count; ++token) {
    if (!is_banned(token)) odds += float64::exp(double{scores[token]} - scores[word]);
  }
  return odds > 1 ? timestamp : word;
}

Index Whisper::keep_whole_phrases(Index frames) {
  const Index count = written_.size();
  // A closing timestamp that nothing follows says that the rest of the window has no speech.
  if (count >= 2 && is_timestamp(written_.last()) && !is_timestamp(written_[count - 2])) {
    return frames;
  }
  for (Index opening = count - 1; opening > 0; --opening) {
    const Token closing = written_[opening - 1];
    if (!is_timestamp(written_[opening]) || !is_timestamp(closing)) continue;
    if (closing == first_timestamp()) break;  // the next window would be this one again
    written_.truncate(opening);
    return capped_product(closing - first_timestamp(), kFramesPerTimestamp);
  }
  return frames;
}

}  // namespace edgeflow::pipeline
