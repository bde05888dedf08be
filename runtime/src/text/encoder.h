// From one text to the ids that a pipeline's graph takes.
#pragma once

#include "text/tokenizer.h"

namespace edgeflow::text {

class Encoder {
 public:
  explicit Encoder(Heap& heap)
      : heap_(heap), tokenizer_(tables_, heap), characters_(heap), ids_(heap) {}

  // `tables` are the model's, and outlive the encoder.
  Status create(Span<uint8_t> tables);
  // The ids have the special tokens around them, and are valid until the next call.
  // `dropped_tokens` counts those that did not fit in the longest length.
  Status encode(Bytes utf8, Tokens& ids, Index& dropped_tokens);

 private:
  // How many tokens of the text itself fit.
  Index room() const;

  Heap& heap_;
  Tables tables_;
  Tokenizer tokenizer_;
  List<Character> characters_;
  List<Token> ids_;
};

}  // namespace edgeflow::text
