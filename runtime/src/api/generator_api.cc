// The C interface: generators.
#include "api/handles.h"
#include "text/generator.h"

using namespace edgeflow;  // NOLINT(google-build-using-namespace)

struct ef_generator {
  ef_generator(Heap& heap, const Model& model, int threads)
      : heap(heap), generator(model, heap, threads) {}

  Heap& heap;
  text::Generator generator;
};

namespace {

Status check_text(const ef_text& text) {
  text::Bytes bytes;
  return import_span(text.data, text.size, bytes);
}

// Puts the defaults in place of null.
Status import_options(const ef_generator& handle, const ef_reply_options*& options) {
  if (!options) options = &handle.generator.defaults();
  Span<ef_text> stops;
  EF_TRY(import_span(options->stop, options->stop_count, stops));
  for (const ef_text& stop : stops) EF_TRY(check_text(stop));
  return {};
}

}  // namespace

int32_t ef_model_generates_text(const ef_model* model) {
  Span<uint8_t> tables;
  return model && find_text_tables(model->model, tables).ok() && tables.size &&
         ef_model_medium(model) == EF_NO_MEDIUM;
}

ef_status ef_generator_create(const ef_model* model, int32_t threads, int32_t context,
                              ef_generator** generator) {
  EF_CHECK_POINTERS(model && generator);
  *generator = nullptr;
  int count = 0;
  EF_CHECK(choose_threads(threads, count));
  ef_generator* made = nullptr;
  EF_CHECK(create_handle(nullptr, 0, made, model->model, count));
  const Status status = made->generator.create(context);
  if (status.ok()) {
    *generator = made;
  } else {
    destroy_handle(made);
  }
  return status.code;
}

void ef_generator_free(ef_generator* generator) { destroy_handle(generator); }

int32_t ef_generator_context(const ef_generator* generator) {
  return generator ? static_cast<int32_t>(generator->generator.conversation().context()) : 0;
}

void ef_generator_defaults(const ef_generator* generator, ef_reply_options* options) {
  if (generator && options) *options = generator->generator.defaults();
}

size_t ef_generator_memory(const ef_generator* generator) {
  return generator ? generator->heap.peak() : 0;
}

void ef_generator_limit_memory(ef_generator* generator, size_t bytes) {
  if (generator) generator->heap.limit(bytes);
}

ef_status ef_generator_encode(ef_generator* generator, const char* text, size_t size,
                              const int32_t** tokens, size_t* count) {
  EF_CHECK_POINTERS(generator && tokens && count);
  text::Bytes bytes;
  text::Tokens encoded;
  EF_CHECK(import_span(text, size, bytes));
  EF_CHECK(generator->generator.encode(bytes, encoded));
  *tokens = encoded.data;
  *count = static_cast<size_t>(encoded.size);
  return EF_OK;
}

ef_status ef_generator_decode(ef_generator* generator, const int32_t* tokens, size_t count,
                              ef_text* text) {
  EF_CHECK_POINTERS(generator && text);
  text::Tokens given;
  EF_CHECK(import_span(tokens, count, given));
  return generator->generator.decode(given, *text).code;
}

ef_status ef_generator_feed(ef_generator* generator, const int32_t* tokens, size_t count,
                            const float** scores, size_t* score_count) {
  EF_CHECK_POINTERS(generator && scores && score_count);
  text::Tokens given;
  Span<float> result;
  EF_CHECK(import_span(tokens, count, given));
  EF_CHECK(generator->generator.feed(given, result));
  *scores = result.data;
  *score_count = static_cast<size_t>(result.size);
  return EF_OK;
}

ef_status ef_generator_chat(ef_generator* generator, const ef_message* messages, size_t count,
                            const ef_reply_options* options) {
  EF_CHECK_POINTERS(generator);
  Span<ef_message> given;
  EF_CHECK(import_span(messages, count, given));
  for (const ef_message& message : given) {
    EF_CHECK_POINTERS(message.role);
    EF_CHECK(check_text(message.content));
  }
  EF_CHECK(import_options(*generator, options));
  return generator->generator.chat(given, *options).code;
}

ef_status ef_generator_generate(ef_generator* generator, const char* text, size_t size,
                                const ef_reply_options* options) {
  EF_CHECK_POINTERS(generator);
  text::Bytes bytes;
  EF_CHECK(import_span(text, size, bytes));
  EF_CHECK(import_options(*generator, options));
  return generator->generator.generate(bytes, *options).code;
}

ef_status ef_generator_next(ef_generator* generator, ef_piece* piece) {
  EF_CHECK_POINTERS(generator && piece);
  return generator->generator.next(*piece).code;
}

void ef_generator_cancel(ef_generator* generator) {
  if (generator) generator->generator.conversation().cancel();
}

void ef_generator_set_poll(ef_generator* generator, void (*poll)(void*), void* context) {
  if (!generator) return;
  Session& session = generator->generator.conversation().session();
  session.poll = poll;
  session.poll_context = context;
}

void ef_generator_reset(ef_generator* generator) {
  if (generator) generator->generator.reset();
}

ef_status ef_generator_save_state(const ef_generator* generator, void* bytes, size_t capacity,
                                  size_t* size) {
  EF_CHECK_POINTERS(generator && size);
  const text::Conversation& conversation = generator->generator.conversation();
  *size = conversation.save(nullptr);
  if (!bytes) return EF_OK;
  if (capacity < *size) {
    return fail(EF_BAD_INPUT, "the state takes {} bytes, and there is room for {}", *size, capacity)
        .code;
  }
  conversation.save(bytes);
  return EF_OK;
}

ef_status ef_generator_restore_state(ef_generator* generator, const void* bytes, size_t size) {
  EF_CHECK_POINTERS(generator && (bytes || !size));
  return generator->generator.restore(bytes, size).code;
}
