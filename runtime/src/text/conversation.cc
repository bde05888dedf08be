#include "text/conversation.h"

#include "executor/saved_state.h"
#include "model/container.h"
#include "platform/cpu.h"

namespace edgeflow::text {
namespace {

// A longer piece of a prompt takes more memory, and a shorter one reads the weights more often.
constexpr Index kTokensAtOnce = 256;

struct Header {
  char identifier[4] = {'E', 'F', 'C', 'V'};
  uint32_t version = 1;
  uint32_t token_count = 0;
};

}  // namespace

Status Conversation::check_signature() {
  const Model& model = interpreter_.model();
  const Signature& signature = model.signatures[0];
  const auto is_vector = [](const Array<Port>& ports, Type type) {
    return ports.size() == 1 && ports[0].type == type && ports[0].shape.rank == 1;
  };
  bool fits = is_vector(signature.inputs, EF_INT32) && is_vector(signature.outputs, EF_FLOAT32);
  score_count_ = fits ? signature.outputs[0].shape[0] : 0;
  fits &= score_count_ > 0 && score_count_ <= INT32_MAX && signature.states.size > 0;
  for (const State& state : model.states) fits &= state.cache != CacheKind::kNone;
  if (fits) return {};
  return fail(EF_BAD_MODEL,
              "a language model takes a vector of int32 tokens, gives a vector of float32 scores, "
              "and keeps caches and no other state");
}

Status Conversation::create(Index context) {
  context_ = context;
  EF_TRY(check_signature());
  EF_TRY(interpreter_.create());
  EF_TRY(interpreter_.set_cache_capacity(context));
  return tokens_.reserve(context);
}

Status Conversation::check_tokens(Tokens tokens) const {
  for (const Token token : tokens) {
    EF_REQUIRE(token >= 0 && token < score_count_, "there is no token {}; the model has {}", token,
               score_count_);
  }
  return {};
}

Status Conversation::forget_beyond(Index count) {
  if (count >= read_) return {};
  EF_TRY(interpreter_.truncate_cache(count));
  read_ = count;
  return {};
}

Status Conversation::replace(Tokens prompt, Index& reused) {
  // `read` takes the last token again in any case.
  const Index most = lesser(read_, prompt.size - 1);
  for (reused = 0; reused < most && tokens_[reused] == prompt[reused];) ++reused;
  EF_TRY(forget_beyond(reused));
  tokens_.clear();
  return tokens_.extend(prompt);
}

Status Conversation::read(Span<float>& scores) {
  // Only the latest run's scores are kept, so the last token is read even if the caches have it.
  EF_TRY(forget_beyond(tokens_.size() - 1));
  while (read_ < tokens_.size()) {
    Tensor piece;
    piece.type = EF_INT32;
    piece.data = &tokens_[read_];
    piece.shape = {lesser(tokens_.size() - read_, kTokensAtOnce)};
    // `begin` forgets a cancellation that came before it, so ours is looked at after it.
    EF_TRY(interpreter_.begin(0));
    EF_TRY(check_not_cancelled());
    EF_TRY(interpreter_.set_input(0, piece));
    EF_TRY(interpreter_.run());
    read_ += piece.count();
  }
  const Tensor& output = interpreter_.output(0);
  if (!fits_port(output, interpreter_.model().signatures[0].outputs[0])) {
    return fail(EF_BAD_MODEL, "the model's scores are not of the shape that it declares");
  }
  scores = {output.as<float>(), score_count_};
  return {};
}

Status Conversation::feed(Tokens more, Span<float>& scores) {
  const Index before = tokens_.size();
  EF_REQUIRE(more.size, "there are no tokens to feed");
  EF_REQUIRE(more.size <= context_ - before,
             "{} more tokens do not fit: the conversation has {}, and the context holds {}",
             more.size, before, context_);
  EF_TRY(check_tokens(more));
  EF_TRY(tokens_.extend(more));
  resume();
  const Status status = read(scores);
  if (!status.ok()) {
    EF_TRY(forget_beyond(before));
    tokens_.truncate(before);
  }
  return status;
}

void Conversation::reset() {
  interpreter_.reset_state();
  tokens_.clear();
  read_ = 0;
}

void Conversation::cancel() {
  cancelled_ = true;
  session().cancelled = true;
}

Status Conversation::check_not_cancelled() const {
  return cancelled_ ? fail(EF_CANCELLED, "the run was cancelled") : Status{};
}

size_t Conversation::save(void* bytes) const {
  const Index token_bytes = tokens_.size() * Index{sizeof(Token)};
  const size_t checked = sizeof(Header) + token_bytes;
  const size_t own_size = checked + sizeof(uint32_t);
  if (!bytes) return own_size + save_state(interpreter_, nullptr);
  auto* const start = static_cast<char*>(bytes);
  Header header;
  header.token_count = static_cast<uint32_t>(tokens_.size());
  std::memcpy(start, &header, sizeof(header));
  copy_bytes(start + sizeof(header), tokens_.begin(), token_bytes);
  const uint32_t crc = crc32c(start, checked);
  std::memcpy(start + checked, &crc, sizeof(crc));
  return own_size + save_state(interpreter_, start + own_size);
}

Status Conversation::restore(const void* bytes, size_t size) {
  const auto* const start = static_cast<const char*>(bytes);
  const Header ours;
  Header header;
  uint32_t crc = 0;
  EF_REQUIRE(size >= sizeof(header) + sizeof(crc), "the saved conversation is empty or cut short");
  std::memcpy(&header, start, sizeof(header));
  EF_REQUIRE(std::memcmp(header.identifier, ours.identifier, sizeof(ours.identifier)) == 0,
             "these bytes are not a saved conversation");
  EF_REQUIRE(header.version == ours.version,
             "the saved conversation is damaged, or newer than this runtime: it has version {}, "
             "and this runtime reads version {}",
             header.version, ours.version);
  EF_REQUIRE(header.token_count <= (size - sizeof(header) - sizeof(crc)) / sizeof(Token),
             "the saved conversation is damaged or cut short");
  const auto count = static_cast<Index>(header.token_count);
  const size_t checked = sizeof(header) + count * sizeof(Token);
  std::memcpy(&crc, start + checked, sizeof(crc));
  EF_REQUIRE(has_checksum(start, checked, crc),
             "the saved conversation is damaged: its checksum is wrong");
  EF_REQUIRE(count <= context_, "the saved conversation has {} tokens, and the context holds {}",
             count, context_);

  List<Token> saved(session().heap);
  EF_TRY(saved.resize(count));
  copy_bytes(saved.begin(), start + sizeof(header), count * Index{sizeof(Token)});
  EF_TRY(check_tokens(saved.span()));
  const size_t own_size = checked + sizeof(crc);
  EF_TRY(restore_state(interpreter_, start + own_size, size - own_size));
  tokens_.clear();
  EF_TRY(tokens_.extend(saved.span()));
  read_ = interpreter_.cache_length();
  return forget_beyond(count);
}

}  // namespace edgeflow::text
