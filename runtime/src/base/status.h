// Errors as values. The message of a thread's last failure is kept beside it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "edgeflow.h"

namespace edgeflow {

struct Shape;

struct [[nodiscard]] Status {
  ef_status code = EF_OK;
  bool ok() const { return code == EF_OK; }
};

// What fills a "{}" in a message.
struct Argument {
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Argument(T value) : number(static_cast<int64_t>(value)) {}
  Argument(const char* value) : text(value) {}
  Argument(const Shape& value) : shape(&value) {}

  int64_t number = 0;
  const char* text = nullptr;
  const Shape* shape = nullptr;
};

[[gnu::cold]] void set_error(const char* format, std::initializer_list<Argument> arguments);
// Puts text before the present message.
[[gnu::cold]] void prefix_error(const char* format, std::initializer_list<Argument> arguments);
const char* last_error();

template <typename... Arguments>
Status fail(ef_status code, const char* format, const Arguments&... arguments) {
  set_error(format, {arguments...});
  return {code};
}

inline Status out_of_memory() { return fail(EF_OUT_OF_MEMORY, "out of memory"); }

#define EF_TRY(call)                                                        \
  do {                                                                      \
    if (const ::edgeflow::Status tried = (call); !tried.ok()) return tried; \
  } while (false)

// For what the inputs of a run can cause.
#define EF_REQUIRE(condition, ...)                                        \
  do {                                                                    \
    if (!(condition)) return ::edgeflow::fail(EF_BAD_INPUT, __VA_ARGS__); \
  } while (false)

}  // namespace edgeflow
