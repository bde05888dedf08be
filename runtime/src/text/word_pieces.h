// WordPiece: the longest token that starts the word is taken off, until nothing is left. A word
// for which that fails is unknown as a whole.
#pragma once

#include "text/vocabulary.h"

namespace edgeflow::text {

class WordPieces {
 public:
  WordPieces(const Vocabulary& vocabulary, Heap& heap) : vocabulary_(vocabulary), bytes_(heap) {}

  // Appends the word's tokens.
  Status encode(Characters word, List<Token>& tokens);
  // WordLevel: the word is one token, or it is unknown.
  Status encode_whole(Characters word, List<Token>& tokens);

 private:
  const Vocabulary& vocabulary_;
  List<char> bytes_;
};

}  // namespace edgeflow::text
