// Whisper's decoding loop, which always takes the best token that is allowed.
//
// The encoder hears one window of the features, and the decoder writes that window's tokens. For a
// recording of several windows it writes each phrase between two timestamps:
//
//   <0.00> One phrase. <4.20> <4.20> Another one. <27.50> <27.50> And the start of a
//
// The next window then starts where the last whole phrase ended, here at 27.5 s, so no word is cut.
#pragma once

#include "pipeline/runner.h"
#include "pipeline/speech/tables.h"

namespace edgeflow::pipeline {

class Whisper {
 public:
  Whisper(Runner& runner, const WhisperDecoding& tables, Heap& heap)
      : runner_(runner),
        tables_(tables),
        bans_(heap),
        features_(heap),
        window_(heap),
        prompt_(heap),
        written_(heap) {}

  Status create();
  // Starts a recording. Where `language` is null, it is the file's, or else it is detected.
  Status begin(const char* language);
  // Appends the tokens for features of [1, bands, frames]. It counts the windows whose tokens
  // reached the limit before the model ended them.
  Status decode(const Tensor& features, text::List<Token>& tokens, size_t& unfinished_windows);

 private:
  enum Ban : uint8_t { kAlways = 1, kAtStart = 2 };

  Status encode(Index first_frame, Index frames);
  Status read(Tokens tokens, const float*& scores);
  Status read_prompt(const float*& scores);
  // Fills `written_`, without the end token.
  Status write(bool& is_finished);
  // The best in [first, end) that is not suppressed, or kNoToken.
  Token best_of(const float* scores, Index first, Index end) const;
  Token best_with_timestamps(const float* scores) const;
  // Cuts `written_` back to its whole phrases, and gives how many of the window's frames they took.
  Index keep_whole_phrases(Index frames);

  Token first_timestamp() const { return tables_.no_timestamps_token + 1; }
  bool is_timestamp(Token token) const { return token >= first_timestamp(); }
  bool is_banned(Index token) const {
    return bans_[token] & (written_.size() ? kAlways : kAlways | kAtStart);
  }

  Runner& runner_;
  const WhisperDecoding& tables_;
  // For each token.
  text::List<uint8_t> bans_;
  // Of the whole recording, and of what the encoder hears.
  text::List<float> features_;
  text::List<float> window_;
  text::List<Token> prompt_;
  text::List<Token> written_;
  bool writes_timestamps_ = false;
};

}  // namespace edgeflow::pipeline
