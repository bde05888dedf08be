// A libFuzzer target: loads a file, plans and runs all that it holds, and tries it as a pipeline
// and a generator. The build bypasses the checksums, so the graph's checksum is free to seed the
// inputs.
#include <string>
#include <vector>

#include "check.h"
#include "edgeflow.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

constexpr size_t kTrailerSize = 32;
constexpr size_t kSeedFromEnd = 16;
constexpr size_t kLargestInput = 1 << 20;
constexpr size_t kMostSignatures = 4;

template <typename T>
T read_at(const uint8_t* place) {
  T value;
  std::memcpy(&value, place, sizeof(value));
  return value;
}

int64_t telling_number(Random& random) {
  static constexpr int64_t kLarge[] = {
      15,        16,        17,        63,        64,        65,        127,
      128,       255,       1000,      65535,     1 << 16,   1 << 20,   1 << 28,
      INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 36, 1LL << 62, INT64_MAX, INT64_MIN};
  return random.below(4) ? static_cast<int64_t>(random.below(14)) - 4
                         : kLarge[random.below(sizeof(kLarge) / sizeof(int64_t))];
}

// Mostly what passes for an index or a size, so that runs get far.
void fill(ef_type type, std::vector<char>& bytes, Random& random) {
  const size_t size = ef_type_size(type);
  const bool wild = random.below(4) == 0;
  for (size_t at = 0; at < bytes.size(); at += size) {
    auto number = wild ? telling_number(random) : static_cast<int64_t>(random.below(2));
    if (type == EF_BOOL) number &= 1;
    const float real = random.real() * 3;
    const double wide = real;
    const void* from = &number;
    if (!wild && type == EF_FLOAT32) from = &real;
    if (!wild && type == EF_FLOAT64) from = &wide;
    std::memcpy(&bytes[at], from, size);
  }
}

// Reads every byte, for the sanitizer to see.
void touch(const ef_tensor& tensor) {
  size_t size = ef_type_size(tensor.type);
  CHECK(size && tensor.rank >= 0 && tensor.rank <= EF_MAX_RANK);
  for (int axis = 0; axis < tensor.rank; ++axis) size *= tensor.shape[axis];
  if (size) std::free(std::memcpy(std::malloc(size), tensor.data, size));
}

void run(const ef_model* model, ef_interpreter* interpreter, size_t index, Random& random) {
  ef_signature signature = {};
  CHECK(ef_model_signature(model, index, &signature) == EF_OK);
  const auto free_size = static_cast<int64_t>(random.below(random.below(4) ? 4 : 20));
  std::vector<ef_tensor> inputs(signature.input_count);
  std::vector<std::vector<char>> memory(inputs.size());
  size_t total = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    ef_port port = {};
    CHECK(ef_model_input(model, index, i, &port) == EF_OK);
    inputs[i] = {port.type, port.rank, {}, nullptr};
    size_t size = ef_type_size(port.type);
    for (int axis = 0; axis < port.rank; ++axis) {
      inputs[i].shape[axis] = port.shape[axis] < 0 ? free_size : port.shape[axis];
      if (__builtin_mul_overflow(size, inputs[i].shape[axis], &size)) return;
    }
    if (size > kLargestInput - total) return;
    total += size;
    memory[i].resize(size);
    fill(port.type, memory[i], random);
    inputs[i].data = memory[i].data();
  }
  std::vector<ef_tensor> outputs(signature.output_count);
  if (ef_interpreter_run(interpreter, index, inputs.data(), inputs.size(), outputs.data(),
                         outputs.size()) == EF_OK) {
    for (const ef_tensor& output : outputs) touch(output);
  }
}

template <typename Handle, typename Save, typename Restore>
void restore_altered_state(Handle* handle, Save save, Restore restore, Random& random) {
  size_t size = 0;
  CHECK(save(handle, nullptr, 0, &size) == EF_OK);
  std::vector<uint8_t> saved(size);
  CHECK(save(handle, saved.data(), size, &size) == EF_OK);
  saved[random.below(size)] = static_cast<uint8_t>(telling_number(random));
  restore(handle, saved.data(), size);
}

// Words, spaces, marks and special tokens, and now and then any byte at all.
std::string random_text(Random& random) {
  static constexpr const char* kParts[] = {"a",
                                           "the",
                                           " ",
                                           "  ",
                                           "\n",
                                           "12",
                                           "'s",
                                           "<s>",
                                           "<|end|>",
                                           "</think>",
                                           "e\u0301\u0323",
                                           "\u00E9",
                                           "\u2581",
                                           "\uD55C",
                                           "\u1112\u1161",
                                           "\U0001F600"};
  std::string text;
  for (size_t count = random.below(16); count; --count) {
    text += kParts[random.below(std::size(kParts))];
    if (random.below(40) == 0) text += static_cast<char>(random.bits());
  }
  return text;
}

void encode_and_decode(ef_generator* generator, const std::string& text) {
  const int32_t* tokens = nullptr;
  size_t count = 0;
  if (ef_generator_encode(generator, text.data(), text.size(), &tokens, &count) != EF_OK) return;
  ef_text decoded = {};
  CHECK(ef_generator_decode(generator, tokens, count, &decoded) == EF_OK);
  CHECK(decoded.data[decoded.size] == 0);
}

void chat(ef_generator* generator, Random& random) {
  const std::string texts[] = {random_text(random), random_text(random), random_text(random)};
  const auto text = [&](int i) { return ef_text{texts[i].data(), texts[i].size()}; };
  const ef_message messages[] = {{"user", text(0)}, {"assistant", text(1)}, {"user", text(2)}};
  const ef_text stop = text(1);
  ef_reply_options options = {};
  ef_generator_defaults(generator, &options);
  if (random.below(2)) options = {random.bits(), -1, 9, 2, 0.9F, 0.01F, 1.5F, &stop, 1};
  options.max_tokens = 4;
  if (ef_generator_chat(generator, messages, 1 + random.below(3), &options) != EF_OK) return;
  for (ef_piece piece = {}; !piece.ending && ef_generator_next(generator, &piece) == EF_OK;) {
    CHECK(piece.text.data[piece.text.size] == 0);
  }
}

void converse(const ef_model* model, Random& random) {
  ef_generator* generator = nullptr;
  if (ef_generator_create(model, 1, 0, &generator) != EF_OK) return;
  ef_generator_set_poll(
      generator, [](void* self) { ef_generator_cancel(static_cast<ef_generator*>(self)); },
      generator);
  for (int i = 0; i < 4; ++i) encode_and_decode(generator, random_text(random));
  chat(generator, random);
  restore_altered_state(generator, ef_generator_save_state, ef_generator_restore_state, random);
  chat(generator, random);
  ef_generator_free(generator);
}

void touch(const ef_result& result) {
  for (size_t i = 0; i < result.prediction_count; ++i) {
    CHECK(std::strlen(result.predictions[i].label) < kLargestInput);
  }
  touch({EF_FLOAT32, 1, {static_cast<int64_t>(result.value_count)}, result.values});
  CHECK(result.text.data[result.text.size] == 0);
}

// It offers every medium, of which a pipeline takes one.
void answer(const ef_model* model, Random& random) {
  ef_pipeline* pipeline = nullptr;
  if (ef_pipeline_create(model, 1, nullptr, 0, &pipeline) != EF_OK) return;
  ef_pipeline_set_poll(
      pipeline, [](void* self) { ef_pipeline_cancel(static_cast<ef_pipeline*>(self)); }, pipeline);
  const auto below = [&](size_t end) { return static_cast<int32_t>(random.below(end)); };
  ef_result result = {};

  ef_image image = {nullptr, below(9), below(9), 1 + below(4), 0};
  std::vector<uint8_t> pixels(static_cast<size_t>(image.width) * image.height * image.channels);
  for (uint8_t& pixel : pixels) pixel = static_cast<uint8_t>(random.bits());
  image.pixels = pixels.data();
  ef_pipeline_run_image(pipeline, &image, &result);
  touch(result);

  const std::string text = random_text(random);
  ef_pipeline_run_text(pipeline, text.data(), text.size(), &result);
  touch(result);

  ef_audio audio = {nullptr, random.below(500), 1 + below(2), 8000 * below(4), nullptr};
  std::vector<float> samples(audio.frames * audio.channels);
  for (float& sample : samples) sample = random.real();
  audio.samples = samples.data();
  ef_pipeline_run_audio(pipeline, &audio, &result);
  touch(result);
  ef_pipeline_free(pipeline);
}

}  // namespace

// A file that asks for much memory must be refused, not end the process.
extern "C" const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=32";
}

// Most changes keep the file's size and replace one number, which leaves its offsets valid.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  if (size < kTrailerSize + 64 || random.below(50) == 0) return LLVMFuzzerMutate(data, size, most);
  const auto graph_size = read_at<uint64_t>(data + size - kTrailerSize);
  const size_t body = size - kTrailerSize;
  const size_t end = random.below(4) && graph_size >= 8 && graph_size < body ? graph_size : body;
  uint8_t* place = data + random.below(end / 4 - 1) * 4;
  int64_t number = telling_number(random);
  size_t width = 4;
  switch (random.below(10)) {
    case 0:
      LLVMFuzzerMutate(place, 8, 8);
      return size;
    case 1:
      place = data + size - kSeedFromEnd;
      number = random.bits();
      break;
    case 2:  // a type, a layout or an opcode
      place += random.below(4);
      number = static_cast<int64_t>(random.below(random.below(2) ? 12 : 180));
      width = 1;
      break;
    case 3:
      number = int64_t{read_at<int32_t>(place)} + (random.below(2) ? 1 : -1);
      break;
    case 4:  // a size occurs in several operands, which are checked against one another
    case 5: {
      const auto old = read_at<int64_t>(place);
      for (uint8_t* at = data; old > 0 && old < 1000 && at + 8 <= data + end; at += 8) {
        if (read_at<int64_t>(at) == old) std::memcpy(at, &number, 8);
      }
      width = 8;
      break;
    }
    default:
      break;
  }
  std::memcpy(place, &number, width);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ef_model* model = nullptr;
  if (ef_model_from_bytes(data, size, 0, nullptr, 0, &model) != EF_OK) return 0;
  Random random(read_at<uint32_t>(data + size - kSeedFromEnd));
  ef_interpreter* interpreter = nullptr;
  if (ef_interpreter_create(model, 1, nullptr, 0, &interpreter) == EF_OK) {
    // A valid model may loop for ever. One that cannot be cancelled is a finding.
    ef_interpreter_set_poll(
        interpreter, [](void* self) { ef_interpreter_cancel(static_cast<ef_interpreter*>(self)); },
        interpreter);
    size_t passed = 0;
    size_t total = 0;
    ef_interpreter_self_test(interpreter, &passed, &total);
    for (size_t i = 0; i < ef_model_signature_count(model) && i < kMostSignatures; ++i) {
      run(model, interpreter, i, random);
      restore_altered_state(interpreter, ef_interpreter_save_state, ef_interpreter_restore_state,
                            random);
      run(model, interpreter, i, random);
    }
  }
  ef_interpreter_free(interpreter);
  converse(model, random);
  answer(model, random);
  for (size_t i = 0; i < ef_model_label_count(model); ++i) {
    CHECK(std::strlen(ef_model_label(model, i)) < size);
  }
  ef_model_free(model);
  return 0;
}
