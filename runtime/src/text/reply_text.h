// Turns a reply's tokens into pieces of text. It holds back the first bytes of a character, and
// whatever may turn out to be the start of a stop string.
#pragma once

#include "text/vocabulary.h"

namespace edgeflow::text {

class ReplyText {
 public:
  ReplyText(const Vocabulary& vocabulary, Heap& heap)
      : vocabulary_(vocabulary),
        stops_(heap),
        stop_ends_(heap),
        bytes_(heap),
        held_(heap),
        piece_(heap) {}

  // Finds all the memory that the reply takes. `opens_text` is false where it continues a prompt.
  Status begin(Span<ef_text> stops, bool opens_text);
  // Gives the piece that `token` frees, or with `is_last` all that is left. Special tokens and
  // kNoToken add no text.
  Status add(Token token, bool is_last, ef_text& piece);
  bool met_stop_string() const { return met_stop_string_; }

 private:
  // How much of `held_` is certain to come before any stop string.
  Index find_stop(bool is_last);

  const Vocabulary& vocabulary_;
  // One after another, and where each ends.
  List<char> stops_;
  List<Index> stop_ends_;
  bool opens_text_ = false;
  bool met_stop_string_ = false;
  List<char> bytes_;
  List<char> held_;
  List<char> piece_;
};

// Ends `text` with a zero, which the result does not count.
Status as_c_text(List<char>& text, ef_text& result);

}  // namespace edgeflow::text
