// From a recording to its text, for a CTC model or for Whisper.
#pragma once

#include "pipeline/speech/whisper.h"

namespace edgeflow::pipeline {

// Mono, and finite.
struct Sound {
  Span<float> samples;
  int32_t rate;
};

class Transcriber {
 public:
  Transcriber(Runner& runner, Heap& heap)
      : runner_(runner),
        heap_(heap),
        whisper_(runner, tables_.whisper, heap),
        tokens_(heap),
        bytes_(heap),
        text_(heap) {}

  // `signature` is the pipeline's.
  Status create(Index signature);
  // `language` may be null. The result's text is valid until the next call.
  Status transcribe(const Sound& sound, const char* language, ef_result& result);

 private:
  // Gives the signature's one output, which is checked to be of that type and rank.
  Status run(const Sound& sound, Type type, int rank, Tensor& output);
  // These two fill `tokens_`.
  Status decode_ctc(const Sound& sound);
  Status decode_whisper(const Sound& sound, ef_result& result);
  Status spell(ef_text& text);

  Runner& runner_;
  Heap& heap_;
  Index signature_ = 0;
  Transcription tables_;
  Whisper whisper_;
  text::List<Token> tokens_;
  text::List<char> bytes_;
  text::List<char> text_;
};

}  // namespace edgeflow::pipeline
