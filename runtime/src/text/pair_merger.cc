#include "text/pair_merger.h"

#include <algorithm>

namespace edgeflow::text {

Status PairMerger::create() {
  if (!table_.merged.size) return {};
  EF_TRY(last_merge_.fill(vocabulary_.size(), kNone));
  EF_TRY(earlier_merge_.resize(table_.merged.size));
  for (int32_t rank = 0; rank < table_.merged.size; ++rank) {
    earlier_merge_[rank] = std::exchange(last_merge_[table_.merged[rank]], rank);
  }
  return {};
}

// A vocabulary may be able to spell a special token from its parts, which a message must not do.
Token PairMerger::find(Bytes bytes) const {
  const Token token = vocabulary_.find(bytes);
  return token != kNoToken && is_of_message_ && vocabulary_.is_special(token) ? kNoToken : token;
}

Status PairMerger::add_symbol(Token token, Bytes bytes) {
  const Index begin = spelled_.size();
  const Index place = symbols_.size();
  EF_TRY(spelled_.extend(bytes));
  return symbols_.append({token, begin, spelled_.size(), place - 1, place + 1});
}

Status PairMerger::add_stand_ins(Bytes unit) {
  if (vocabulary_.has_byte_tokens(unit)) {
    for (const char byte : unit) EF_TRY(add_symbol(vocabulary_.byte_token(byte), {}));
    return {};
  }
  const bool follows_unknown = symbols_.size() && symbols_.last().token == table_.unknown;
  if (table_.unknown == kNoToken || (table_.fuses_unknown && follows_unknown)) return {};
  return add_symbol(table_.unknown, {});
}

Status PairMerger::start_symbols() {
  spelled_.clear();
  symbols_.clear();
  for (Index at = 0; at < word_.size();) {
    Bytes unit = slice(word_.span(), at, word_.size());
    unit.size = table_.algorithm == Algorithm::kBytePairs ? 1 : read_utf8(unit).length;
    const Token token = find(unit);
    EF_TRY(token == kNoToken ? add_stand_ins(unit) : add_symbol(token, unit));
    at += unit.size;
  }
  if (symbols_.size()) symbols_.last().next = kNone;
  return {};
}

Status PairMerger::offer_merge(Index left) {
  if (left == kNone || symbols_[left].next == kNone) return {};
  const Symbol& first = symbols_[left];
  const Symbol& second = symbols_[first.next];
  // No merge has an empty part, so stand-ins find none.
  const Token joined = find(slice(spelled_.span(), first.begin, second.end));
  if (joined == kNoToken) return {};
  int32_t rank = last_merge_[joined];
  while (rank != kNone && table_.cuts[rank] != first.end - first.begin) rank = earlier_merge_[rank];
  if (rank == kNone) return {};
  EF_TRY(queue_.append({rank, left, second.end}));
  std::push_heap(queue_.begin(), queue_.end());
  return {};
}

Status PairMerger::merge_symbols() {
  queue_.clear();
  for (Index left = 0; left < symbols_.size(); ++left) EF_TRY(offer_merge(left));
  while (queue_.size()) {
    std::pop_heap(queue_.begin(), queue_.end());
    const Candidate best = queue_.last();
    queue_.truncate(queue_.size() - 1);
    Symbol& first = symbols_[best.left];
    if (first.token == kNoToken || first.end >= best.end) continue;
    Symbol& second = symbols_[first.next];
    if (second.end != best.end) continue;
    first = {table_.merged[best.rank], first.begin, second.end, first.previous, second.next};
    second.token = kNoToken;
    if (first.next != kNone) symbols_[first.next].previous = best.left;
    EF_TRY(offer_merge(first.previous));
    EF_TRY(offer_merge(best.left));
  }
  return {};
}

Status PairMerger::encode(Characters word, List<Token>& tokens) {
  word_.clear();
  is_of_message_ = false;
  for (const Character character : word) {
    EF_TRY(append_utf8(character, word_));
    is_of_message_ |= (character & kInMessage) != 0;
  }
  const Token whole = table_.whole_words ? find(word_.span()) : kNoToken;
  if (whole != kNoToken) return tokens.append(whole);
  EF_TRY(start_symbols());
  if (table_.merged.size) EF_TRY(merge_symbols());
  for (const Symbol& symbol : symbols_) {
    if (symbol.token != kNoToken) EF_TRY(tokens.append(symbol.token));
  }
  return {};
}

}  // namespace edgeflow::text
