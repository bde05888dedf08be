#include "text/vocabulary.h"

#include <algorithm>

namespace edgeflow::text {

Status Vocabulary::create() {
  Index slots = 2;
  while (slots < size() + size() / 2 + 1) slots *= 2;
  EF_TRY(slots_.fill(slots, kNoToken));
  EF_TRY(starts_.resize(size()));
  int32_t start = 0;
  for (Token token = 0; token < size(); ++token) {
    starts_[token] = start;
    start += table_.lengths[token];
    longest_spelling_ = greater(longest_spelling_, table_.lengths[token]);
    const Bytes own = spelling(token);
    if (table_.flags[token] & kInWords) slots_[slot_of(own, hash_of(own))] = token;
  }
  return {};
}

// FNV-1a.
uint32_t Vocabulary::hash_of(Bytes bytes, uint32_t hash) {
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x01000193;
  return hash;
}

Index Vocabulary::slot_of(Bytes bytes, uint32_t hash) const {
  const Index mask = slots_.size() - 1;
  auto slot = static_cast<Index>((hash ^ hash >> 16) & mask);
  for (; slots_[slot] != kNoToken; slot = (slot + 1) & mask) {
    const Bytes held = spelling(slots_[slot]);
    if (held.size == bytes.size && starts_with(held, bytes)) break;
  }
  return slot;
}

Status Vocabulary::append_unknown(List<Token>& tokens) const {
  EF_REQUIRE(table_.unknown != kNoToken,
             "a part of the text is not in the vocabulary, which has no token for the unknown");
  return tokens.append(table_.unknown);
}

bool Vocabulary::has_byte_tokens(Bytes bytes) const {
  const auto has_token = [&](char byte) { return byte_token(byte) != kNoToken; };
  return table_.byte_tokens.size && std::all_of(bytes.begin(), bytes.end(), has_token);
}

Status Vocabulary::decode(Token token, bool opens_text, List<char>& bytes) const {
  const Opening opening = opens_text ? table_.opening : Opening::kKept;
  const Tokens fallback = table_.byte_tokens;
  const Index byte = std::find(fallback.begin(), fallback.end(), token) - fallback.begin();
  if (byte < fallback.size) {
    const bool dropped = byte == ' ' && opening == Opening::kWithoutOneSpace;
    return dropped ? Status{} : bytes.append(static_cast<char>(byte));
  }
  const Bytes own = spelling(token);
  const Bytes mark = table_.space_mark;
  for (Index at = 0; at < own.size;) {
    const bool is_mark = mark.size && starts_with(slice(own, at, own.size), mark);
    const char next = is_mark ? ' ' : own[at];
    const bool dropped = (opening == Opening::kWithoutOneSpace && at == 0 && next == ' ') ||
                         (opening == Opening::kWithoutSpaceMarks && is_mark);
    if (!dropped) EF_TRY(bytes.append(next));
    at += is_mark ? mark.size : 1;
  }
  return {};
}

bool StartingTokens::next(Token& token) {
  const Index most = lesser(text_.size, vocabulary_.longest_spelling());
  while (length_ < most) {
    hash_ = Vocabulary::hash_of({text_.data + length_, 1}, hash_);
    ++length_;
    if (length_ < text_.size && continues_character(text_[length_])) continue;
    token = vocabulary_.slots_[vocabulary_.slot_of(slice(text_, 0, length_), hash_)];
    if (token != kNoToken) return true;
  }
  return false;
}

}  // namespace edgeflow::text
