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
    if (table_.flags[token] & kInWords) slots_[slot_of(spelling(token))] = token;
  }
  return {};
}

Index Vocabulary::slot_of(Bytes bytes) const {
  uint32_t hash = 0x811C9DC5;  // FNV-1a
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x01000193;
  const Index mask = slots_.size() - 1;
  auto slot = static_cast<Index>((hash ^ hash >> 16) & mask);
  for (; slots_[slot] != kNoToken; slot = (slot + 1) & mask) {
    const Bytes held = spelling(slots_[slot]);
    if (held.size == bytes.size && starts_with(held, bytes)) break;
  }
  return slot;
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

}  // namespace edgeflow::text
