// Unigram: of all ways to cut a word into tokens, the one whose scores have the highest sum. It is
// found by Viterbi's algorithm.
#pragma once

#include "text/vocabulary.h"

namespace edgeflow::text {

class Unigram {
 public:
  Unigram(const Vocabulary& vocabulary, Heap& heap)
      : vocabulary_(vocabulary), word_(heap), paths_(heap) {}

  // Appends the word's tokens.
  Status encode(Characters word, List<Token>& tokens);

 private:
  // The best way found so far to cut the word's first bytes.
  struct Path {
    double score;
    // Its last token, and that token's bytes. A length of 0 means that no way is known.
    Token token;
    int32_t length;
  };

  double score_of(Index entry) const;
  void offer(Index begin, Index length, Token token, double score);
  void find_paths();
  Status append_backwards(Bytes unknown_run, List<Token>& tokens) const;

  const Vocabulary& vocabulary_;
  List<char> word_;
  // By the number of bytes that they cover.
  List<Path> paths_;
};

}  // namespace edgeflow::text
