// generator_test MODEL: what edgeflow.h promises of a generator that no binding can show.
#include "sample_model.h"

namespace {

struct Generator {
  explicit Generator(const Model& model) {
    CHECK_OK(ef_generator_create(model.handle, 2, 0, &handle));
    ef_generator_defaults(handle, &options);
  }
  Generator(const Generator&) = delete;
  ~Generator() { ef_generator_free(handle); }

  ef_status chat(const char* content) const {
    const ef_message message = {"user", {content, std::strlen(content)}};
    return ef_generator_chat(handle, &message, 1, &options);
  }

  // Appends the rest of the reply.
  ef_status finish(std::string& reply) const {
    for (ef_piece piece = {}; !piece.ending; reply += piece.text.data) {
      if (const ef_status status = ef_generator_next(handle, &piece)) return status;
    }
    return EF_OK;
  }

  ef_generator* handle = nullptr;
  ef_reply_options options = {};
};

// Under a limit of 0 every allocation fails. The first two steps plan a prompt and a single token.
void a_step_of_decoding_allocates_nothing(const Model& model) {
  const ef_text stop = {"never said", 10};
  int64_t steps = 0;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Generator generator(model);
    generator.options = {seed, -1, 200, 1.5F, 0.99F, 0.001F, 1.1F, &stop, 1};
    CHECK_OK(generator.chat("Hello"));
    ef_piece piece = {};
    for (int step = 0; step < 2; ++step) CHECK_OK(ef_generator_next(generator.handle, &piece));
    ef_generator_limit_memory(generator.handle, 0);
    for (; !piece.ending; ++steps) CHECK_OK(ef_generator_next(generator.handle, &piece));
    CHECK_FAILS(generator.chat(std::string(100, 'a').c_str()), EF_OUT_OF_MEMORY, "memory");
  }
  CHECK(steps > 500, "%d\n", static_cast<int>(steps));
}

void running_out_of_memory_is_an_error_at_any_point(const Model& model) {
  std::string expected;
  Generator unlimited(model);
  const size_t least = ef_generator_memory(unlimited.handle);
  unlimited.options.max_tokens = 3;
  CHECK_OK(unlimited.chat("Hello"));
  CHECK_OK(unlimited.finish(expected));
  const size_t most = ef_generator_memory(unlimited.handle);
  for (size_t limit = least; limit < most; limit += 1 + (limit - least) / 8) {
    Generator generator(model);
    generator.options.max_tokens = 3;
    ef_generator_limit_memory(generator.handle, limit);
    std::string reply;
    ef_status status = generator.chat("Hello");
    if (status == EF_OK) status = generator.finish(reply);
    CHECK(status == EF_OUT_OF_MEMORY || (status == EF_OK && reply == expected));
  }
}

void text_must_be_utf8(const Model& model) {
  const Generator generator(model);
  // A lone continuation, an overlong form, a surrogate, beyond Unicode, and cut short.
  for (const char* text :
       {"a\x80", "a\xC0\xAF", "a\xED\xA0\x80", "a\xF4\x90\x80\x80", "a\xE4\xB8"}) {
    CHECK_FAILS(generator.chat(text), EF_BAD_INPUT, "not valid UTF-8 at byte 1");
  }
}

void wrong_arguments_are_named(const Model& model) {
  Generator generator(model);
  ef_piece piece = {};
  const ef_message no_role = {nullptr, {"a", 1}};
  CHECK_FAILS(ef_generator_next(generator.handle, &piece), EF_BAD_INPUT, "no reply");
  CHECK_FAILS(ef_generator_chat(generator.handle, &no_role, 1, nullptr), EF_BAD_INPUT, "null");
  CHECK_FAILS(ef_generator_generate(generator.handle, nullptr, 1, nullptr), EF_BAD_INPUT, "null");
  CHECK_FAILS(ef_generator_generate(generator.handle, "a", SIZE_MAX, nullptr), EF_BAD_INPUT,
              "limit");
  generator.options.stop_count = 1;
  CHECK_FAILS(generator.chat("a"), EF_BAD_INPUT, "null");
  ef_generator* none = generator.handle;
  CHECK_FAILS(ef_generator_create(model.handle, 1, -1, &none), EF_BAD_INPUT, "context");
  CHECK(none == nullptr);
  ef_generator_free(nullptr);
}

void a_reply_that_is_over_goes_on_saying_so(const Model& model) {
  Generator generator(model);
  ef_piece piece = {};
  generator.options.max_tokens = 1;
  CHECK_OK(generator.chat("Hello"));
  ef_generator_cancel(generator.handle);
  for (int i = 0; i < 2; ++i) CHECK(ef_generator_next(generator.handle, &piece) == EF_CANCELLED);
  CHECK_OK(generator.chat("Hello"));
  for (int i = 0; i < 2; ++i) CHECK_OK(ef_generator_next(generator.handle, &piece));
  CHECK(piece.ending == EF_MAX_TOKENS && piece.written_tokens == 1 && piece.text.size == 0);
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count == 2);
  const Model model(arguments[1]);
  a_step_of_decoding_allocates_nothing(model);
  running_out_of_memory_is_an_error_at_any_point(model);
  text_must_be_utf8(model);
  wrong_arguments_are_named(model);
  a_reply_that_is_over_goes_on_saying_so(model);
  std::puts(ef_instruction_set());
}
