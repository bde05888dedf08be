// From a token to its bytes, and back. The file holds no index, so one is made here.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

class Vocabulary {
 public:
  Vocabulary(const VocabularyTable& table, Heap& heap)
      : table_(table), starts_(heap), slots_(heap) {}

  Status create();
  const VocabularyTable& table() const { return table_; }
  Index size() const { return table_.lengths.size; }
  Index longest_spelling() const { return longest_spelling_; }
  Bytes spelling(Token token) const {
    return {table_.spellings.data + starts_[token], table_.lengths[token]};
  }
  bool is_special(Token token) const { return table_.flags[token] & kSpecial; }
  // The token with these bytes that a word may be cut into, or kNoToken.
  Token find(Bytes bytes) const { return slots_[slot_of(bytes)]; }
  // Appends the bytes of text that a token stands for. They need not be whole characters.
  Status decode(Token token, bool opens_text, List<char>& bytes) const;

 private:
  // The slot that holds this spelling's token, or else the empty one where it belongs.
  Index slot_of(Bytes bytes) const;

  const VocabularyTable& table_;
  Index longest_spelling_ = 0;
  List<int32_t> starts_;
  // A hash table with linear probing, whose size is a power of two.
  List<Token> slots_;
};

}  // namespace edgeflow::text
