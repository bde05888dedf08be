#include "base/status.h"

#include <cstring>

#include "base/config.h"
#include "base/tensor.h"

namespace edgeflow {
namespace {

constexpr size_t kCapacity = EF_SMALL_MEMORY ? 256 : 768;
// Names come from files, and a long one must not crowd out the cause.
constexpr size_t kLongestName = kCapacity / 4;
// A WebAssembly instance is called from one thread alone.
#if EF_HAS_THREADS && !defined(__wasm__)
thread_local char message[kCapacity];
#else
char message[kCapacity];
#endif

class Writer {
 public:
  explicit Writer(char* text) : next_(text), end_(text + kCapacity - 1) { *next_ = 0; }

  void format(const char* text, std::initializer_list<Argument> arguments) {
    const Argument* argument = arguments.begin();
    for (; *text; ++text) {
      if (text[0] == '{' && text[1] == '}' && argument != arguments.end()) {
        write(*argument++);
        ++text;
      } else {
        put(*text);
      }
    }
  }

  void write(const char* text, size_t most) {
    for (; *text && most; --most) put(*text++);
  }

 private:
  void put(char letter) {
    if (next_ == end_) return;
    *next_++ = letter;
    *next_ = 0;
  }

  void write_number(int64_t number) {
    if (number < 0) put('-');
    uint64_t size = number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
    char digits[20];
    int count = 0;
    do {
      digits[count++] = static_cast<char>('0' + size % 10);
      size /= 10;
    } while (size);
    while (count) put(digits[--count]);
  }

  void write(const Argument& argument) {
    if (argument.text) {
      write(argument.text, kLongestName);
    } else if (argument.shape) {
      put('[');
      for (int axis = 0; axis < argument.shape->rank; ++axis) {
        if (axis) write(", ", 2);
        const Index size = (*argument.shape)[axis];
        size < 0 ? put('?') : write_number(size);
      }
      put(']');
    } else {
      write_number(argument.number);
    }
  }

  char* next_;
  char* end_;
};

}  // namespace

void set_error(const char* format, std::initializer_list<Argument> arguments) {
  Writer(message).format(format, arguments);
}

void prefix_error(const char* format, std::initializer_list<Argument> arguments) {
  char cause[kCapacity];
  std::memcpy(cause, message, kCapacity);
  Writer writer(message);
  writer.format(format, arguments);
  writer.write(cause, kCapacity);
}

const char* last_error() { return message; }

}  // namespace edgeflow
