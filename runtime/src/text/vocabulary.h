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
  Token find(Bytes bytes) const { return slots_[slot_of(bytes, hash_of(bytes))]; }
  // Appends the unknown token. Fails where the vocabulary has none.
  Status append_unknown(List<Token>& tokens) const;
  // Whether each of these bytes has a token of its own to stand in for it.
  bool has_byte_tokens(Bytes bytes) const;
  Token byte_token(char byte) const { return table_.byte_tokens[static_cast<uint8_t>(byte)]; }
  // Appends the bytes of text that a token stands for. They need not be whole characters.
  Status decode(Token token, bool opens_text, List<char>& bytes) const;

 private:
  friend class StartingTokens;

  static constexpr uint32_t kHashOfNothing = 0x811C9DC5;
  // The hash of some bytes that follow those whose hash is given.
  static uint32_t hash_of(Bytes bytes, uint32_t hash = kHashOfNothing);
  // The slot that holds this spelling's token, or else the empty one where it belongs.
  Index slot_of(Bytes bytes, uint32_t hash) const;

  const VocabularyTable& table_;
  Index longest_spelling_ = 0;
  List<int32_t> starts_;
  // A hash table with linear probing, whose size is a power of two.
  List<Token> slots_;
};

// Finds the tokens with which a text starts, the shortest first. It reads each byte once, and no
// further than the longest token.
class StartingTokens {
 public:
  StartingTokens(const Vocabulary& vocabulary, Bytes text) : vocabulary_(vocabulary), text_(text) {}

  // False when none is left.
  bool next(Token& token);
  // In bytes, that of the token just found.
  Index length() const { return length_; }

 private:
  const Vocabulary& vocabulary_;
  Bytes text_;
  Index length_ = 0;
  uint32_t hash_ = Vocabulary::kHashOfNothing;
};

}  // namespace edgeflow::text
