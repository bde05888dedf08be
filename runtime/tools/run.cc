// edgeflow-run: runs and times a model, with no Python.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#if defined(_WIN32)
#include <windows.h>
#endif

#include "edgeflow.h"
#include "files.h"
#include "npy.h"

namespace edgeflow::tools {
namespace {

constexpr char kUsage[] =
    R"(Usage: edgeflow-run MODEL [INPUT.npy...] [OPTIONS]

Runs a .eflow model on one .npy file for each input, and times it.

  -o, --output DIR    Write the outputs there, as 0.npy, 1.npy and so on.
  --signature NAME    The entry point. Default: the first.
  --threads N         Default: every big core.
  --runs N            How many runs to time after the first. Default: a second's worth.
  --restore FILE      Start from this saved state.
  --save FILE         Save the state as the first run leaves it.
  --self-test         Check that this device gives the bytes that the model stores.
  --version

Exit status: 0 done, 1 the self-test failed, 2 bad input.
)";

constexpr int kSelfTestFailed = 1;
constexpr int kBadInput = 2;

struct Options {
  std::vector<std::string> files;  // the model, and then its inputs
  std::string output;
  std::string signature;
  std::string restore;
  std::string save;
  int threads = 0;
  int runs = -1;
  bool self_test = false;
};

[[noreturn]] void stop(const Problem& problem) {
  std::fprintf(stderr, "error: %s\n", problem.c_str());
  std::exit(kBadInput);
}

void check(const Problem& problem, const std::string& file = "") {
  if (!problem.empty()) stop(file.empty() ? problem : "cannot use " + file + ": " + problem);
}

void check(ef_status status, const std::string& file = "") {
  if (status != EF_OK) check(ef_last_error(), file);
}

int read_count(const std::string& option, const std::string& text, int least) {
  char* end = nullptr;
  const long count = std::strtol(text.c_str(), &end, 10);
  if (*end || count < least || count > 100'000'000) {
    stop(option + " takes a whole number from " + std::to_string(least) + " up, not " + text);
  }
  return static_cast<int>(count);
}

Options read_options(const std::vector<std::string>& words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const auto value = [&] {
      ++i;
      if (i == words.size() || words[i].empty()) stop(word + " needs a value");
      return words[i];
    };
    if (word == "-h" || word == "--help") {
      std::fputs(kUsage, stdout);
      std::exit(0);
    } else if (word == "--version") {
      std::printf("edgeflow-run %s (%s)\n", ef_version(), ef_instruction_set());
      std::exit(0);
    } else if (word == "-o" || word == "--output") {
      options.output = value();
    } else if (word == "--signature") {
      options.signature = value();
    } else if (word == "--restore") {
      options.restore = value();
    } else if (word == "--save") {
      options.save = value();
    } else if (word == "--threads") {
      options.threads = read_count(word, value(), 1);
    } else if (word == "--runs") {
      options.runs = read_count(word, value(), 0);
    } else if (word == "--self-test") {
      options.self_test = true;
    } else if (word[0] == '-') {
      stop("there is no option " + word + "; see --help");
    } else {
      options.files.push_back(word);
    }
  }
  if (options.files.empty()) stop("give a model; see --help");
  return options;
}

bool passes_self_test(ef_interpreter* interpreter) {
  size_t passed = 0;
  size_t total = 0;
  check(ef_interpreter_self_test(interpreter, &passed, &total));
  if (!total) stop("the model holds no self-test; convert it with one");
  std::printf("self-test: %zu of %zu passed on %s\n", passed, total, ef_instruction_set());
  return passed == total;
}

std::vector<Array> read_inputs(const ef_model* model, size_t signature, size_t count,
                               const std::vector<std::string>& paths) {
  std::vector<ef_port> ports(count);
  std::string names;
  for (size_t i = 0; i < count; ++i) {
    check(ef_model_input(model, signature, i, &ports[i]));
    names.append(i ? ", \"" : ": \"").append(ports[i].name).append("\"");
  }
  if (paths.size() != count) {
    stop("the model takes " + std::to_string(count) + " input(s), not " +
         std::to_string(paths.size()) + names);
  }
  std::vector<Array> arrays(count);
  std::string contents;
  for (size_t i = 0; i < count; ++i) {
    check(read_file(paths[i], contents));
    check(decode_npy(contents, arrays[i]), paths[i]);
    check(fit_to_port(ports[i], arrays[i]), paths[i]);
  }
  return arrays;
}

void restore_state(ef_interpreter* interpreter, const std::string& path) {
  std::string bytes;
  check(read_file(path, bytes));
  check(ef_interpreter_restore_state(interpreter, bytes.data(), bytes.size()), path);
}

std::string saved_state(const ef_interpreter* interpreter) {
  size_t size = 0;
  check(ef_interpreter_save_state(interpreter, nullptr, 0, &size));
  std::string bytes(size, 0);
  check(ef_interpreter_save_state(interpreter, bytes.data(), size, &size));
  return bytes;
}

void report_output(const ef_port& port, const ef_tensor& tensor, size_t index,
                   const std::string& folder) {
  std::string line = std::string(port.name) + " [";
  for (int axis = 0; axis < tensor.rank; ++axis) {
    line.append(axis ? ", " : "").append(std::to_string(tensor.shape[axis]));
  }
  line += ']';
  if (!folder.empty()) {
    const std::string path = folder + "/" + std::to_string(index) + ".npy";
    check(write_file(path, encode_npy(tensor)));
    line += " -> " + path;
  }
  std::puts(line.c_str());
}

// `timed_run` gives milliseconds.
template <typename Run>
void report_times(double first, int runs, const Run& timed_run) {
  constexpr double kDefaultMilliseconds = 1000;
  constexpr size_t kDefaultMostRuns = 10000;
  std::vector<double> times;
  const size_t most = runs >= 0 ? runs : kDefaultMostRuns;
  double total = 0;
  while (times.size() < most && (runs >= 0 || total < kDefaultMilliseconds)) {
    total += times.emplace_back(timed_run());
  }
  std::sort(times.begin(), times.end());
  std::printf("first run %.3f ms", first);
  if (!times.empty()) {
    std::printf("; median %.3f ms, least %.3f ms, of %zu more", times[times.size() / 2], times[0],
                times.size());
  }
  std::printf("; %s\n", ef_instruction_set());
}

void run(const Options& options, const ef_model* model, ef_interpreter* interpreter) {
  size_t index = 0;
  if (!options.signature.empty()) {
    check(ef_model_find_signature(model, options.signature.c_str(), &index));
  }
  ef_signature signature = {};
  check(ef_model_signature(model, index, &signature));
  const std::vector<Array> arrays = read_inputs(model, index, signature.input_count,
                                                {options.files.begin() + 1, options.files.end()});
  std::vector<ef_tensor> inputs(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) inputs[i] = arrays[i].tensor();
  std::vector<ef_tensor> outputs(signature.output_count);
  const auto timed_run = [&] {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    check(ef_interpreter_run(interpreter, index, inputs.data(), inputs.size(), outputs.data(),
                             outputs.size()));
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };

  if (!options.restore.empty()) restore_state(interpreter, options.restore);
  const std::string before = saved_state(interpreter);
  const double first = timed_run();
  check(make_folders(options.output));
  for (size_t i = 0; i < outputs.size(); ++i) {
    ef_port port = {};
    check(ef_model_output(model, index, i, &port));
    report_output(port, outputs[i], i, options.output);
  }
  if (!options.save.empty()) check(write_file(options.save, saved_state(interpreter)));
  report_times(first, options.runs, [&] {
    // Each timed run is the first one again: a cache of keys and values must not grow.
    if (signature.state_count) {
      check(ef_interpreter_restore_state(interpreter, before.data(), before.size()));
    }
    return timed_run();
  });
}

int main(const Options& options) {
  ef_model* model = nullptr;
  check(ef_model_open(options.files[0].c_str(), 0, &model));
  const std::unique_ptr<ef_model, void (*)(ef_model*)> model_owner(model, ef_model_free);
  ef_interpreter* interpreter = nullptr;
  check(ef_interpreter_create(model, options.threads, nullptr, 0, &interpreter));
  const std::unique_ptr<ef_interpreter, void (*)(ef_interpreter*)> owner(interpreter,
                                                                         ef_interpreter_free);
  if (options.self_test && !passes_self_test(interpreter)) return kSelfTestFailed;
  const bool wants_run =
      options.files.size() > 1 || !options.output.empty() || !options.save.empty();
  if (wants_run || !options.self_test) run(options, model, interpreter);
  return 0;
}

}  // namespace
}  // namespace edgeflow::tools

int main(int count, char** words) {
#if defined(_WIN32)
  // Names and paths are printed in UTF-8. The console outlives the program, so it is set back.
  static const UINT console_encoding = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(nullptr);
    SetConsoleOutputCP(console_encoding);
  });
#endif
  return edgeflow::tools::main(edgeflow::tools::read_options({words + 1, words + count}));
}
