// Writes replies: it joins the tokenizer, the conversation and the sampler. edgeflow.h says what
// each call does.
#pragma once

#include "text/conversation.h"
#include "text/reply_text.h"
#include "text/sampler.h"
#include "text/tokenizer.h"

namespace edgeflow::text {

class Generator {
 public:
  Generator(const Model& model, Heap& heap, int threads)
      : model_(model),
        heap_(heap),
        tokenizer_(tables_, heap),
        conversation_(model, heap, threads),
        sampler_(heap),
        reply_text_(tokenizer_.vocabulary(), heap),
        characters_(heap),
        content_(heap),
        bytes_(heap),
        decoded_(heap) {}

  // A context of 0 asks for the default.
  Status create(Index context);
  Conversation& conversation() { return conversation_; }
  const Conversation& conversation() const { return conversation_; }
  const ef_reply_options& defaults() const { return tables_.defaults; }

  Status encode(Bytes text, Tokens& tokens);
  Status decode(Tokens tokens, ef_text& text);

  Status chat(Span<ef_message> messages, const ef_reply_options& options);
  Status generate(Bytes text, const ef_reply_options& options);
  Status next(ef_piece& piece);

  // Each of these ends the reply in progress, unless it fails.
  Status feed(Tokens tokens, Span<float>& scores);
  void reset();
  Status restore(const void* bytes, size_t size);

 private:
  Status check_stop_strings(Span<ef_text> stops);
  Status begin_reply(Tokens prompt, const ef_reply_options& options, bool opens_text);
  Status choose_token(Token& token);
  ef_ending ending_after(Token token) const;

  const Model& model_;
  Heap& heap_;
  Tables tables_;
  Tokenizer tokenizer_;
  Conversation conversation_;
  Sampler sampler_;
  // A model may have scores for ids that stand for no text. Those are never chosen.
  Index choices_ = 0;

  bool is_replying_ = false;
  ef_reply_options options_ = {};
  ef_piece progress_ = {};
  ReplyText reply_text_;

  // Room to work in.
  List<Character> characters_;
  List<Character> content_;
  List<char> bytes_;
  List<char> decoded_;
};

}  // namespace edgeflow::text
