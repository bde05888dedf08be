#include "text/tokenizer.h"

#include <algorithm>

#include "text/pattern.h"
#include "text/rewriting.h"

namespace edgeflow::text {
namespace {

// Whether a segment belongs to the same piece as the one before it.
bool continues(Delimiter manner, bool follows_delimiter, bool is_delimiter) {
  switch (manner) {
    case Delimiter::kMergedWithPrevious:
      return is_delimiter && !follows_delimiter;
    case Delimiter::kMergedWithNext:
      return follows_delimiter && !is_delimiter;
    case Delimiter::kContiguous:
      return is_delimiter == follows_delimiter;
    case Delimiter::kIsolated:
    case Delimiter::kRemoved:
      break;
  }
  return false;
}

}  // namespace

Status Tokenizer::create() {
  EF_TRY(vocabulary_.create());
  EF_TRY(merger_.create());
  return rewritten_.create(heap_, tables_.steps.size(), heap_);
}

Status Tokenizer::encode(List<Character>& text, bool framed, Tokens& tokens) {
  constexpr int64_t kAllowancePerCharacter = 1024;
  allowance_ = kAllowancePerCharacter * (text.size() + 1);
  if (text.size()) text[0] |= kAtStart;
  tokens_.clear();
  if (framed) EF_TRY(tokens_.extend(tables_.tokens_before));
  EF_TRY(pass(0, text.span()));
  if (framed) EF_TRY(tokens_.extend(tables_.tokens_after));
  tokens = tokens_.span();
  return {};
}

Status Tokenizer::pass(Index step, Characters piece) {
  if (!piece.size) return {};
  allowance_ -= piece.size;
  if (allowance_ < 0) return fail(EF_BAD_MODEL, "the tokenizer's steps lengthen the text too much");
  if (step == tables_.steps.size()) return encode_word(piece);
  const Step& own = tables_.steps[step];
  List<Character>& rewritten = rewritten_[step];
  rewritten.clear();
  switch (own.action) {
    case Action::kFindAddedTokens:
      return find_added_tokens(step, piece);
    case Action::kSplit:
      return split(step, piece);
    case Action::kStripLeft:
      return pass(step + 1, trim_start(piece, tables_.spaces));
    case Action::kStripRight:
      return pass(step + 1, trim_end(piece, tables_.spaces));
    case Action::kNormalize:
      EF_TRY(normalizer_.normalize(own.normal_form, piece, rewritten));
      break;
    case Action::kReplace:
      EF_TRY(replace(own, piece, rewritten));
      break;
    case Action::kPrepend:
      EF_TRY(prepend(own, piece, rewritten));
      break;
    case Action::kSurround:
      EF_TRY(surround(own, piece, rewritten));
      break;
    case Action::kMapCharacters:
      EF_TRY(map_characters(own.character_map, piece, rewritten));
      break;
    case Action::kMapClusters:
      EF_TRY(map_clusters(own, piece, rewritten));
      break;
  }
  return pass(step + 1, rewritten.span());
}

Status Tokenizer::encode_word(Characters word) {
  switch (tables_.vocabulary.algorithm) {
    case Algorithm::kWordPiece:
      return word_pieces_.encode(word, tokens_);
    case Algorithm::kWordLevel:
      return word_pieces_.encode_whole(word, tokens_);
    case Algorithm::kUnigram:
      return unigram_.encode(word, tokens_);
    case Algorithm::kBytePairs:
    case Algorithm::kCharacterPairs:
      break;
  }
  return merger_.encode(word, tokens_);
}

Status Tokenizer::split(Index step, Characters piece) {
  const Step& own = tables_.steps[step];
  Segments segments(own.pattern, piece);
  Index begin = 0;
  bool follows_delimiter = false;
  for (Segments::Segment segment; segments.next(segment);) {
    const bool is_delimiter = segment.is_match != own.inverted;
    if (!continues(own.delimiter, follows_delimiter, is_delimiter)) {
      EF_TRY(pass(step + 1, slice(piece, begin, segment.begin)));
      begin = is_delimiter && own.delimiter == Delimiter::kRemoved ? segment.end : segment.begin;
    }
    follows_delimiter = is_delimiter;
  }
  return pass(step + 1, slice(piece, begin, piece.size));
}

// The tokens are sorted, so those that agree with the text so far are a range, and a token that
// ends here is the first of it. Null where none starts the text.
const AddedToken* Tokenizer::longest_added_token(const Step& step, Characters text) const {
  const AddedToken* first = step.added_tokens.begin();
  const AddedToken* end = step.added_tokens.end();
  const AddedToken* longest = nullptr;
  bool is_of_message = false;
  for (Index at = 0; at < text.size && first != end; ++at) {
    const Character point = code_point(text[at]);
    is_of_message |= (text[at] & kInMessage) != 0;
    first = std::partition_point(first, end, [&](const auto& x) { return x.content[at] < point; });
    end = std::partition_point(first, end, [&](const auto& x) { return x.content[at] == point; });
    if (first == end || first->content.size > at + 1) continue;
    if (!(is_of_message && vocabulary_.is_special(first->id))) longest = first;
    ++first;
  }
  return longest;
}

Status Tokenizer::find_added_tokens(Index step, Characters piece) {
  const auto is_in = [&](const CharacterSet& set, Index at) {
    return at >= 0 && at < piece.size && set.holds(piece[at]);
  };
  Index handled = 0;
  for (Index at = 0; at < piece.size;) {
    const AddedToken* token =
        longest_added_token(tables_.steps[step], slice(piece, at, piece.size));
    Index begin = at;
    at += token ? token->content.size : 1;
    if (!token) continue;
    const CharacterSet& letters = tables_.word_characters;
    if (token->single_word && (is_in(letters, begin - 1) || is_in(letters, at))) continue;
    Index end = at;
    while (token->strips_left && begin > handled && is_in(tables_.spaces, begin - 1)) --begin;
    while (token->strips_right && is_in(tables_.spaces, end)) ++end;
    if (handled < begin) EF_TRY(pass(step + 1, slice(piece, handled, begin)));
    EF_TRY(tokens_.append(token->id));
    handled = end;
  }
  return pass(step + 1, slice(piece, handled, piece.size));
}

}  // namespace edgeflow::text
