// Python's view of the generators of edgeflow.h. edgeflow_runtime.Generator wraps it: that checks
// the arguments' types, encodes text, and lets one thread in at a time.
#include <vector>

#include "long_call.h"
#include "model_binding.h"

namespace edgeflow::python {
namespace {

// The bytes stay Python's.
ef_text text_of(nb::handle bytes) {
  const auto held = nb::cast<nb::bytes>(bytes);
  return {held.c_str(), held.size()};
}

std::vector<int32_t> tokens_of(const nb::list& numbers) {
  std::vector<int32_t> tokens;
  for (const nb::handle number : numbers) tokens.push_back(nb::cast<int32_t>(number));
  return tokens;
}

template <typename T>
void override_if_given(const nb::dict& given, const char* name, T& option) {
  if (given.contains(name)) option = nb::cast<T>(given[name]);
}

// The defaults, with those that are given by name in their place.
class Options {
 public:
  Options(const ef_generator* generator, const nb::dict& given, const nb::list& stops) {
    ef_generator_defaults(generator, &options_);
    override_if_given(given, "seed", options_.seed);
    override_if_given(given, "max_tokens", options_.max_tokens);
    override_if_given(given, "top_k", options_.top_k);
    override_if_given(given, "temperature", options_.temperature);
    override_if_given(given, "top_p", options_.top_p);
    override_if_given(given, "min_p", options_.min_p);
    override_if_given(given, "repetition_penalty", options_.repetition_penalty);
    for (const nb::handle stop : stops) stops_.push_back(text_of(stop));
    options_.stop = stops_.data();
    options_.stop_count = stops_.size();
  }
  const ef_reply_options* get() const { return &options_; }

 private:
  ef_reply_options options_ = {};
  std::vector<ef_text> stops_;
};

class Generator : public LongCalls<Generator> {
 public:
  Generator(const Model& model, int32_t threads, int32_t context, size_t max_memory) {
    check_status(ef_generator_create(model.handle, threads, context, &handle_));
    ef_generator_set_poll(handle_, &Generator::poll, this);
    ef_generator_limit_memory(handle_, max_memory);
  }
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  ~Generator() { ef_generator_free(handle_); }

  nb::list encode(const nb::bytes& bytes) {
    const ef_text text = text_of(bytes);
    const int32_t* tokens = nullptr;
    size_t count = 0;
    call([&] { return ef_generator_encode(handle_, text.data, text.size, &tokens, &count); });
    nb::list numbers;
    for (size_t i = 0; i < count; ++i) numbers.append(tokens[i]);
    return numbers;
  }

  nb::str decode(const nb::list& numbers) {
    const std::vector<int32_t> tokens = tokens_of(numbers);
    ef_text text = {};
    call([&] { return ef_generator_decode(handle_, tokens.data(), tokens.size(), &text); });
    return nb::str(text.data, text.size);
  }

  nb::object feed(const nb::list& numbers) {
    const std::vector<int32_t> tokens = tokens_of(numbers);
    const float* scores = nullptr;
    size_t count = 0;
    call([&] { return ef_generator_feed(handle_, tokens.data(), tokens.size(), &scores, &count); });
    return array_of({EF_FLOAT32, 1, {static_cast<int64_t>(count)}, scores});
  }

  // Each of `pairs` is a role and its content.
  void chat(const nb::list& pairs, const nb::dict& given, const nb::list& stops) {
    std::vector<ef_message> messages;
    for (const nb::handle pair : pairs)
      messages.push_back({text_of(pair[0]).data, text_of(pair[1])});
    const Options options(handle_, given, stops);
    call([&] {
      return ef_generator_chat(handle_, messages.data(), messages.size(), options.get());
    });
  }

  void generate(const nb::bytes& bytes, const nb::dict& given, const nb::list& stops) {
    const ef_text text = text_of(bytes);
    const Options options(handle_, given, stops);
    call([&] { return ef_generator_generate(handle_, text.data, text.size, options.get()); });
  }

  nb::tuple next() {
    ef_piece piece = {};
    call([&] { return ef_generator_next(handle_, &piece); });
    return nb::make_tuple(nb::str(piece.text.data, piece.text.size), static_cast<int>(piece.ending),
                          piece.prompt_tokens, piece.reused_tokens, piece.written_tokens);
  }

  nb::bytes save_state() {
    size_t size = 0;
    check_status(ef_generator_save_state(handle_, nullptr, 0, &size));
    const nb::bytes saved(nullptr, size);
    void* room = PyBytes_AsString(saved.ptr());
    call([&] { return ef_generator_save_state(handle_, room, size, &size); });
    return saved;
  }

  void restore_state(const nb::bytes& saved) {
    const ef_text bytes = text_of(saved);
    call([&] { return ef_generator_restore_state(handle_, bytes.data, bytes.size); });
  }

  void reset() { ef_generator_reset(handle_); }
  void cancel() { ef_generator_cancel(handle_); }
  int32_t context() const { return ef_generator_context(handle_); }
  size_t memory() const { return ef_generator_memory(handle_); }

 private:
  ef_generator* handle_ = nullptr;
};

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(nb::init<const Model&, int32_t, int32_t, size_t>(), nb::keep_alive<1, 2>())
      .def("encode", &Generator::encode)
      .def("decode", &Generator::decode)
      .def("feed", &Generator::feed)
      .def("chat", &Generator::chat)
      .def("generate", &Generator::generate)
      .def("next", &Generator::next)
      .def("save_state", &Generator::save_state)
      .def("restore_state", &Generator::restore_state)
      .def("reset", &Generator::reset)
      .def("cancel", &Generator::cancel)
      .def("context", &Generator::context)
      .def("memory", &Generator::memory);
}

}  // namespace edgeflow::python
