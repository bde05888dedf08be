#include "text/generator.h"

#include <algorithm>

#include "platform/cpu.h"
#include "text/chat.h"

namespace edgeflow::text {
namespace {

constexpr Index kDefaultContext = 4096;

}  // namespace

Status Generator::create(Index context) {
  Span<uint8_t> stored;
  EF_TRY(find_text_tables(model_, stored));
  if (!stored.size) {
    return fail(EF_BAD_MODEL, "the model has no text tables, so it cannot generate text");
  }
  EF_TRY(load_tables(stored, heap_, tables_));
  if (tables_.encodes_only) {
    return fail(EF_BAD_MODEL, "the model reads text but does not write it; run it as a pipeline");
  }
  const Index longest = tables_.longest_context;
  EF_REQUIRE(context >= 0 && context <= longest,
             "the context cannot be {} tokens; this model's longest is {}", context, longest);
  EF_TRY(tokenizer_.create());
  EF_TRY(conversation_.create(context ? context : lesser(longest, kDefaultContext)));
  choices_ = lesser(tokenizer_.vocabulary().size(), conversation_.score_count());
  const StandardFloatMode mode;
  return sampler_.create(choices_);
}

Status Generator::encode(Bytes text, Tokens& tokens) {
  characters_.clear();
  EF_TRY(append_characters(text, 0, characters_));
  return tokenizer_.encode(characters_, /*framed=*/true, tokens);
}

Status Generator::decode(Tokens tokens, ef_text& text) {
  const Vocabulary& vocabulary = tokenizer_.vocabulary();
  bytes_.clear();
  decoded_.clear();
  for (Index i = 0; i < tokens.size; ++i) {
    EF_REQUIRE(tokens[i] >= 0 && tokens[i] < vocabulary.size(),
               "there is no token {}; the vocabulary has {}", tokens[i], vocabulary.size());
    EF_TRY(vocabulary.decode(tokens[i], /*opens_text=*/i == 0, bytes_));
  }
  EF_TRY(move_whole_characters(bytes_, /*is_last=*/true, decoded_));
  return as_c_text(decoded_, text);
}

Status Generator::chat(Span<ef_message> messages, const ef_reply_options& options) {
  EF_TRY(write_prompt(tables_.chat, messages, content_, characters_));
  Tokens prompt;
  EF_TRY(tokenizer_.encode(characters_, /*framed=*/false, prompt));
  return begin_reply(prompt, options, /*opens_text=*/true);
}

Status Generator::generate(Bytes text, const ef_reply_options& options) {
  Tokens prompt;
  EF_TRY(encode(text, prompt));
  return begin_reply(prompt, options, /*opens_text=*/text.size == 0);
}

// They must be whole characters, or a reply could end inside one.
Status Generator::check_stop_strings(Span<ef_text> stops) {
  for (const ef_text& stop : stops) {
    EF_REQUIRE(stop.size, "a stop string cannot be empty");
    content_.clear();
    EF_TRY(append_characters({stop.data, static_cast<Index>(stop.size)}, 0, content_));
  }
  return {};
}

Status Generator::begin_reply(Tokens prompt, const ef_reply_options& options, bool opens_text) {
  const Span<ef_text> stops = {options.stop, static_cast<Index>(options.stop_count)};
  EF_TRY(check_options(options));
  EF_TRY(check_stop_strings(stops));
  EF_REQUIRE(prompt.size, "the prompt is empty, and this model needs a token to start from");
  EF_REQUIRE(prompt.size < conversation_.context(),
             "the prompt has {} tokens, which leaves no room for a reply in a context of {}; "
             "shorten it, or ask for a longer context",
             prompt.size, conversation_.context());
  EF_TRY(conversation_.check_tokens(prompt));

  is_replying_ = false;
  Index reused = 0;
  EF_TRY(reply_text_.begin(stops, opens_text));
  EF_TRY(conversation_.replace(prompt, reused));
  conversation_.resume();
  options_ = options;
  progress_ = {{"", 0},
               options.max_tokens == 0 ? EF_MAX_TOKENS : EF_NOT_ENDED,
               static_cast<int32_t>(prompt.size),
               static_cast<int32_t>(reused),
               0};
  is_replying_ = true;
  return {};
}

Status Generator::choose_token(Token& token) {
  Span<float> scores;
  EF_TRY(conversation_.read(scores));
  const StandardFloatMode mode;
  // Each holds 24 random bits, which depend on the seed and on the token's place in the reply.
  float halves[2];
  conversation_.session().kernels.random_uniform(options_.seed, progress_.written_tokens, 0, 2,
                                                 halves);
  const double chance = halves[0] + halves[1] * 0x1p-24;
  return sampler_.choose({scores.data, choices_}, conversation_.tokens(), options_, chance, token);
}

ef_ending Generator::ending_after(Token token) const {
  const Tokens stops = tables_.stop_tokens;
  if (std::find(stops.begin(), stops.end(), token) != stops.end()) return EF_STOP_TOKEN;
  if (progress_.written_tokens == options_.max_tokens) return EF_MAX_TOKENS;
  if (conversation_.tokens().size == conversation_.context()) return EF_CONTEXT_FULL;
  return EF_NOT_ENDED;
}

Status Generator::next(ef_piece& piece) {
  EF_REQUIRE(is_replying_, "no reply is in progress");
  piece = progress_;
  if (progress_.ending != EF_NOT_ENDED) return {};
  Token token = kNoToken;
  const Status status = choose_token(token);
  // A cancelled reply goes on saying so. Any other failure ends it.
  is_replying_ = status.ok() || status.code == EF_CANCELLED;
  EF_TRY(status);
  EF_TRY(conversation_.append(token));
  ++progress_.written_tokens;

  const ef_ending ending = ending_after(token);
  ef_text text = {};
  EF_TRY(reply_text_.add(ending == EF_STOP_TOKEN ? kNoToken : token, ending != EF_NOT_ENDED, text));
  progress_.ending = reply_text_.met_stop_string() ? EF_STOP_STRING : ending;
  piece = progress_;
  piece.text = text;
  return {};
}

Status Generator::feed(Tokens tokens, Span<float>& scores) {
  EF_TRY(conversation_.feed(tokens, scores));
  is_replying_ = false;
  return {};
}

void Generator::reset() {
  conversation_.reset();
  is_replying_ = false;
}

Status Generator::restore(const void* bytes, size_t size) {
  EF_TRY(conversation_.restore(bytes, size));
  is_replying_ = false;
  return {};
}

}  // namespace edgeflow::text
