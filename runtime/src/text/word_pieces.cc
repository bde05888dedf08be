#include "text/word_pieces.h"

#include <algorithm>

namespace edgeflow::text {

Status WordPieces::encode(Characters word, List<Token>& tokens) {
  if (word.size > vocabulary_.table().longest_word) return vocabulary_.append_unknown(tokens);
  const Bytes continuation_mark = vocabulary_.table().continuation_mark;
  // The mark is written over what lies before the rest of the word, so room is left for it.
  EF_TRY(bytes_.resize(continuation_mark.size));
  EF_TRY(append_utf8(word, bytes_));

  const Index earlier_tokens = tokens.size();
  Bytes mark;
  for (Index at = continuation_mark.size; at < bytes_.size(); mark = continuation_mark) {
    const Index begin = at - mark.size;
    std::copy(mark.begin(), mark.end(), bytes_.begin() + begin);
    Token longest = kNoToken;
    StartingTokens starting(vocabulary_, slice(bytes_.span(), begin, bytes_.size()));
    for (Token token = kNoToken; starting.next(token);) {
      if (starting.length() <= mark.size) continue;
      longest = token;
      at = begin + starting.length();
    }
    if (longest == kNoToken) {
      tokens.truncate(earlier_tokens);
      return vocabulary_.append_unknown(tokens);
    }
    EF_TRY(tokens.append(longest));
  }
  return {};
}

Status WordPieces::encode_whole(Characters word, List<Token>& tokens) {
  bytes_.clear();
  EF_TRY(append_utf8(word, bytes_));
  const Token token = vocabulary_.find(bytes_.span());
  return token == kNoToken ? vocabulary_.append_unknown(tokens) : tokens.append(token);
}

}  // namespace edgeflow::text
