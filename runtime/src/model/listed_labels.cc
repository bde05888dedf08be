#include "model/listed_labels.h"

#include <cstring>

#include "model/fields.h"

namespace edgeflow {
namespace {

// Reads what Python's json.dumps(labels, ensure_ascii=False) writes, such as ["cat", "dog"].
class ListReader {
 public:
  // `room` is as long as `list`.
  ListReader(const char* list, char* room) : next_(list), room_(room) {}

  // How many labels were copied to the room; 0 if the list has another form.
  Index read() {
    if (!skip("[")) return 0;
    Index count = 0;
    do {
      if (!read_label()) return 0;
      ++count;
    } while (skip(", "));
    return skip("]") && !*next_ ? count : 0;
  }

 private:
  bool skip(const char* text) {
    const size_t length = std::strlen(text);
    if (std::strncmp(next_, text, length) != 0) return false;
    next_ += length;
    return true;
  }

  // Takes the next character, and gives its place among `choices`; or gives -1.
  Index take_one_of(const char* choices) {
    const char* found = *next_ ? std::strchr(choices, *next_) : nullptr;
    if (!found) return -1;
    ++next_;
    return found - choices;
  }

  // What follows a backslash; 0 if that is no character that a label can hold.
  char read_escape() {
    if (skip("u00")) {
      const Index high = take_one_of("01");
      const Index low = take_one_of("0123456789abcdef");
      return high < 0 || low < 0 ? '\0' : static_cast<char>(16 * high + low);
    }
    const Index place = take_one_of("\"\\bfnrt");
    return place < 0 ? '\0' : "\"\\\b\f\n\r\t"[place];
  }

  bool read_label() {
    if (!skip("\"")) return false;
    while (!skip("\"")) {
      const char character = skip("\\") ? read_escape() : *next_++;
      if (!character) return false;
      *room_++ = character;
    }
    *room_++ = 0;
    return true;
  }

  const char* next_;
  char* room_;
};

const char* list_of(const Model& model) {
  FlatBuffer buffer = model.graph_section;
  if (buffer.root().has(fields::Model::kProvenance)) return nullptr;
  for (const Entry& entry : model.metadata) {
    if (std::strcmp(entry.key, "labels") == 0) return entry.value;
  }
  return nullptr;
}

}  // namespace

Status ListedLabels::read(const Model& model, Heap& heap) {
  const char* list = list_of(model);
  if (!list) return {};
  EF_TRY(text_.reserve(heap, static_cast<Index>(std::strlen(list))));
  EF_TRY(labels_.create(heap, ListReader(list, text_.data()).read()));
  const char* next = text_.data();
  for (const char*& label : labels_) {
    label = next;
    next += std::strlen(next) + 1;
  }
  return {};
}

}  // namespace edgeflow
