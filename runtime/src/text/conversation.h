// The tokens of a conversation, and the interpreter whose caches hold what it has read of them.
//
// The caches may lag behind: a new prompt, or the token that was just written, is only read when
// scores are asked for. So whenever reading fails or is cancelled, the two still agree.
//
// As saved, little-endian and without padding:
//   "EFCV", uint32 version, uint32 number of tokens, int32 tokens[], uint32 CRC-32C of all that;
//   then the interpreter's saved state
#pragma once

#include <atomic>

#include "executor/interpreter.h"
#include "text/tables.h"

namespace edgeflow::text {

class Conversation {
 public:
  Conversation(const Model& model, Heap& heap, int threads)
      : interpreter_(model, heap, threads), tokens_(heap) {}

  Status create(Index context);
  Session& session() { return interpreter_.session(); }
  Index context() const { return context_; }
  // How many tokens the model gives scores for.
  Index score_count() const { return score_count_; }
  Tokens tokens() const { return tokens_.span(); }

  Status check_tokens(Tokens tokens) const;
  // Makes the conversation `prompt`, which is checked and not empty, keeping what it can of the
  // caches. `reused` is how many tokens they still hold.
  Status replace(Tokens prompt, Index& reused);
  Status append(Token token) { return tokens_.append(token); }
  // Gives the scores that follow its tokens, of which it has some. They are valid until it next
  // reads.
  Status read(Span<float>& scores);
  // Appends and reads, or on failure does neither.
  Status feed(Tokens more, Span<float>& scores);
  void reset();

  // Reading fails from `cancel`, which any thread may call, until `resume` or `feed`.
  void cancel();
  void resume() { cancelled_ = false; }
  Status check_not_cancelled() const;

  // Gives the size, and writes that many bytes unless `bytes` is null.
  size_t save(void* bytes) const;
  Status restore(const void* bytes, size_t size);

 private:
  Status check_signature();
  // Makes the caches hold at most `count` tokens.
  Status forget_beyond(Index count);

  Interpreter interpreter_;
  Index context_ = 0;
  Index score_count_ = 0;
  List<Token> tokens_;
  // How many of them the caches hold.
  Index read_ = 0;
  std::atomic<bool> cancelled_{false};
};

}  // namespace edgeflow::text
