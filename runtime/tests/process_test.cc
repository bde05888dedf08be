// process_test MODEL TEST: the runtime among an app's threads, forks and long life.
#if !defined(_WIN32)
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <atomic>
#include <chrono>
#include <filesystem>
#include <thread>

#include "sample_model.h"

namespace {

// Enough for the product to be shared between threads.
constexpr int kManyRows = 200;

void threads_share_a_model(const char* path) {
  const Model model(path);
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&model, number] {
      const Interpreter user(model, number);
      const std::string name = "missing " + std::to_string(number);
      for (int run = 1; run <= 25; ++run) {
        size_t index = 0;
        CHECK(ef_model_find_signature(model.handle, name.c_str(), &index) == EF_BAD_INPUT);
        CHECK_OK(run_product(user.handle, kManyRows + run, number));
        CHECK(count(user.handle, static_cast<float>(number)) == static_cast<float>(number * run));
        CHECK(std::strstr(ef_last_error(), name.c_str()), "%s\n", ef_last_error());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void another_thread_cancels(const char* path) {
  const Model model(path);
  const Interpreter user(model, 2);
  count(user.handle, 1);
  std::atomic<bool> ended{false};
  std::thread other([&] {
    for (; !ended; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      ef_interpreter_cancel(user.handle);
    }
  });
  CHECK_FAILS(spin(user.handle, true), EF_CANCELLED, "cancelled");
  ended = true;
  other.join();
  CHECK(count(user.handle, 1) == 2);
}

#if !defined(_WIN32)
void both_sides_of_a_fork_go_on(const char* path) {
  const Model model(path);
  const Interpreter user(model, 3);
  for (int pause : {0, 20000}) {  // the workers are spinning, and then asleep
    CHECK_OK(run_product(user.handle, kManyRows));
    const float total = count(user.handle, 1);
    usleep(pause);
    const pid_t child = fork();
    CHECK_OK(run_product(user.handle, kManyRows, 5));
    CHECK(count(user.handle, 1) == total + 1);
    if (child == 0) {
      ef_interpreter_free(user.handle);
      _exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
}

// Bytes from malloc, pages that are mapped, open files and threads.
std::vector<size_t> holdings() {
  const auto entries = [](const char* folder) -> size_t {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return {mallinfo2().uordblks, pages, entries("/proc/self/fd"), entries("/proc/self/task")};
}

template <typename Step>
void check_steady(int times, const Step& step) {
  // malloc's caches fill, and its heap breathes. Its smallest block, 1,000 times, is 32,000 bytes.
  constexpr size_t kSlack[] = {24000, 128, 0, 0};
  for (int i = 0; i < 50; ++i) step(i);
  holdings();
  const std::vector<size_t> before = holdings();
  for (int i = 0; i < times; ++i) step(i);
  usleep(20000);  // a thread that has been joined is listed for a moment longer
  const std::vector<size_t> after = holdings();
  for (size_t i = 0; i < before.size(); ++i) {
    CHECK(after[i] <= before[i] + kSlack[i], "%zu: %zu to %zu\n", i, before[i], after[i]);
  }
}

void runs_and_loads_leak_nothing(const char* path) {
  const Model model(path);
  const Interpreter user(model, 2);
  check_steady(100000, [&](int i) {
    CHECK_OK(run_product(user.handle, i % 1000 ? i % 3 : kManyRows));
    CHECK_OK(spin(user.handle, false));
    count(user.handle, 1);
  });
  const std::vector<char> file = bytes_of(path);
  check_steady(1000, [&](int i) {
    ef_model* none = nullptr;
    CHECK(ef_model_from_bytes(file.data(), file.size() - 1, 0, nullptr, 0, &none) == EF_BAD_MODEL);
    const Model again(path);
    const Interpreter other(again, 2);
    CHECK_OK(run_product(other.handle, i % 25 ? kManyRows : 40 * kManyRows));
    CHECK_OK(spin(other.handle, false));
  });
}
#endif

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const std::string name = argv[2];
  const auto test = name == "threads"  ? threads_share_a_model
                    : name == "cancel" ? another_thread_cancels
#if !defined(_WIN32)
                    : name == "fork"  ? both_sides_of_a_fork_go_on
                    : name == "leaks" ? runs_and_loads_leak_nothing
#endif
                                      : nullptr;
  CHECK(test);
  test(argv[1]);
}
