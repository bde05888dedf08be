#include "text/reply_text.h"

namespace edgeflow::text {

Status ReplyText::begin(Span<ef_text> stops, bool opens_text) {
  opens_text_ = opens_text;
  met_stop_string_ = false;
  stops_.clear();
  stop_ends_.clear();
  bytes_.clear();
  held_.clear();
  for (const ef_text& stop : stops) {
    EF_TRY(stops_.extend({stop.data, static_cast<Index>(stop.size)}));
    EF_TRY(stop_ends_.append(stops_.size()));
  }
  // Three bytes of a character may be waiting, and each byte may become the three of U+FFFD.
  const Index most_bytes = vocabulary_.longest_spelling() + 4;
  const Index most_text = stops_.size() + 3 * most_bytes + 1;
  EF_TRY(bytes_.reserve(most_bytes));
  EF_TRY(held_.reserve(most_text));
  return piece_.reserve(most_text);
}

Index ReplyText::find_stop(bool is_last) {
  Index certain = held_.size();
  for (Index at = 0; at < held_.size(); ++at) {
    const Bytes rest = slice(held_.span(), at, held_.size());
    Index begin = 0;
    for (const Index end : stop_ends_) {
      const Bytes stop = slice(stops_.span(), std::exchange(begin, end), end);
      met_stop_string_ = starts_with(rest, stop);
      if (met_stop_string_) return at;
      if (!is_last && starts_with(stop, rest)) certain = lesser(certain, at);
    }
  }
  return certain;
}

Status ReplyText::add(Token token, bool is_last, ef_text& piece) {
  if (token != kNoToken && !vocabulary_.is_special(token)) {
    EF_TRY(vocabulary_.decode(token, std::exchange(opens_text_, false), bytes_));
  }
  EF_TRY(move_whole_characters(bytes_, is_last, held_));
  const Index certain = find_stop(is_last);
  piece_.clear();
  EF_TRY(piece_.extend(slice(held_.span(), 0, certain)));
  held_.drop_first(certain);
  return as_c_text(piece_, piece);
}

Status as_c_text(List<char>& text, ef_text& result) {
  EF_TRY(text.append('\0'));
  result = {text.begin(), static_cast<size_t>(text.size() - 1)};
  return {};
}

}  // namespace edgeflow::text
