// From text to tokens. Each step of the tables takes a piece of text and hands pieces to the next,
// and what the last step gives are words, which the vocabulary's algorithm cuts into tokens.
#pragma once

#include "text/normalizer.h"
#include "text/pair_merger.h"
#include "text/unigram.h"
#include "text/word_pieces.h"

namespace edgeflow::text {

class Tokenizer {
 public:
  Tokenizer(const Tables& tables, Heap& heap)
      : tables_(tables),
        heap_(heap),
        vocabulary_(tables.vocabulary, heap),
        merger_(vocabulary_, heap),
        word_pieces_(vocabulary_, heap),
        unigram_(vocabulary_, heap),
        normalizer_(heap),
        tokens_(heap) {}

  Status create();
  const Vocabulary& vocabulary() const { return vocabulary_; }
  // With `framed`, the tokens that the model wants around a text are added. `tokens` is valid
  // until the next call.
  Status encode(List<Character>& text, bool framed, Tokens& tokens);

 private:
  // Each takes a piece through the steps from `step` on.
  Status pass(Index step, Characters piece);
  Status find_added_tokens(Index step, Characters piece);
  Status split(Index step, Characters piece);

  Status encode_word(Characters word);
  const AddedToken* longest_added_token(const Step& step, Characters text) const;

  const Tables& tables_;
  Heap& heap_;
  Vocabulary vocabulary_;
  PairMerger merger_;
  WordPieces word_pieces_;
  Unigram unigram_;
  Normalizer normalizer_;
  // For each step, its present piece after rewriting.
  Array<List<Character>> rewritten_;
  List<Token> tokens_;
  // How many more characters the steps may take. Damaged ones could multiply a text without end.
  int64_t allowance_ = 0;
};

}  // namespace edgeflow::text
