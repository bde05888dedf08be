#include "text/unigram.h"

#include <algorithm>

#include "platform/cpu.h"

namespace edgeflow::text {

double Unigram::score_of(Index entry) const {
  double score = 0;
  std::memcpy(&score, vocabulary_.table().scores.data + entry * sizeof(score), sizeof(score));
  return score;
}

// Of two equal ways the one offered first stays, which is the one with the longer last token.
void Unigram::offer(Index begin, Index length, Token token, double score) {
  const double sum = paths_[begin].score + score;
  Path& best = paths_[begin + length];
  if (!best.length || sum > best.score) best = {sum, token, static_cast<int32_t>(length)};
}

void Unigram::find_paths() {
  const StandardFloatMode mode;
  for (Index at = 0; at < word_.size();) {
    const Bytes rest = slice(word_.span(), at, word_.size());
    Index character_length = 1;
    while (character_length < rest.size && continues_character(rest[character_length])) {
      ++character_length;
    }
    bool is_known = false;
    StartingTokens starting(vocabulary_, rest);
    for (Token token = kNoToken; starting.next(token);) {
      offer(at, starting.length(), token, score_of(token));
      is_known |= starting.length() == character_length;
    }
    if (!is_known) {
      offer(at, character_length, vocabulary_.table().unknown, score_of(vocabulary_.size()));
    }
    at += character_length;
  }
}

// A run of unknown characters gives one token, or one for each of its bytes.
Status Unigram::append_backwards(Bytes unknown_run, List<Token>& tokens) const {
  const Token spelled = vocabulary_.find(unknown_run);
  if (spelled != kNoToken) return tokens.append(spelled);
  if (!vocabulary_.has_byte_tokens(unknown_run)) return vocabulary_.append_unknown(tokens);
  for (Index at = unknown_run.size - 1; at >= 0; --at) {
    EF_TRY(tokens.append(vocabulary_.byte_token(unknown_run[at])));
  }
  return {};
}

Status Unigram::encode(Characters word, List<Token>& tokens) {
  word_.clear();
  EF_TRY(append_utf8(word, word_));
  EF_TRY(paths_.fill(word_.size() + 1, {0, kNoToken, 0}));
  find_paths();

  const Token unknown = vocabulary_.table().unknown;
  const Index earlier_tokens = tokens.size();
  for (Index end = word_.size(); end > 0;) {
    const Token token = paths_[end].token;
    Index begin = end - paths_[end].length;
    if (token == unknown) {
      while (begin > 0 && paths_[begin].token == unknown) begin -= paths_[begin].length;
      EF_TRY(append_backwards(slice(word_.span(), begin, end), tokens));
    } else {
      EF_TRY(tokens.append(token));
    }
    end = begin;
  }
  std::reverse(tokens.begin() + earlier_tokens, tokens.end());
  return {};
}

}  // namespace edgeflow::text
