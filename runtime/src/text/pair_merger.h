// Byte-pair encoding: a word starts as its bytes or characters, and the neighbours whose merge has
// the lowest rank are joined, the leftmost first, until no merge is left.
#pragma once

#include "text/vocabulary.h"

namespace edgeflow::text {

class PairMerger {
 public:
  PairMerger(const Vocabulary& vocabulary, Heap& heap)
      : vocabulary_(vocabulary),
        table_(vocabulary.table()),
        last_merge_(heap),
        earlier_merge_(heap),
        word_(heap),
        spelled_(heap),
        symbols_(heap),
        queue_(heap) {}

  Status create();
  // Appends the word's tokens.
  Status encode(Characters word, List<Token>& tokens);

 private:
  static constexpr int32_t kNone = -1;

  // A part of the word, in a linked list. One that merged into its left neighbour has no token.
  struct Symbol {
    Token token;
    // In `spelled_`. A stand-in for an unknown character has no bytes there, and never merges.
    Index begin;
    Index end;
    Index previous;
    Index next;
  };

  // A merge of a symbol and the next. It is stale once either has merged otherwise.
  struct Candidate {
    int32_t rank;
    Index left;
    Index end;

    bool operator<(const Candidate& other) const {
      return rank != other.rank ? rank > other.rank : left > other.left;
    }
  };

  Token find(Bytes bytes) const;
  Status add_symbol(Token token, Bytes bytes);
  Status add_stand_ins(Bytes unit);
  Status start_symbols();
  Status offer_merge(Index left);
  Status merge_symbols();

  const Vocabulary& vocabulary_;
  const VocabularyTable& table_;
  // For each token the last merge that makes it, and for each merge the one before that does.
  List<int32_t> last_merge_;
  List<int32_t> earlier_merge_;

  bool is_of_message_ = false;
  List<char> word_;
  // The word without the characters that are no token.
  List<char> spelled_;
  List<Symbol> symbols_;
  // A heap, with the next merge on top.
  List<Candidate> queue_;
};

}  // namespace edgeflow::text
