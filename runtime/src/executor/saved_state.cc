#include "executor/saved_state.h"

#include <cstring>

#include "model/container.h"
#include "platform/cpu.h"

namespace edgeflow {
namespace {

struct Header {
  char identifier[4] = {'E', 'F', 'S', 'T'};
  uint32_t version = 1;
  uint32_t weights_crc = 0;
  uint32_t entries = 0;
};

bool has_changed(const Interpreter& interpreter, Index state) {
  const Tensor& now = interpreter.state(state);
  const Tensor& initial = *interpreter.model().states[state].initial;
  return now.shape != initial.shape ||
         (now.bytes() && std::memcmp(now.data, initial.data, now.bytes()) != 0);
}

struct Writer {
  uint8_t* bytes;
  size_t size = 0;

  void write(const void* from, size_t count) {
    if (bytes) copy_bytes(bytes + size, from, static_cast<Index>(count));
    size += count;
  }
  template <typename T>
  void write(T value) {
    write(&value, sizeof(value));
  }
  void write_elements(const Tensor& tensor) {
    const Cache* cache = Cache::behind(tensor);
    if (!cache) return write(tensor.data, tensor.bytes());
    if (bytes) cache->copy_to(bytes + size);
    size += tensor.bytes();
  }
};

struct Reader {
  const uint8_t* next;
  size_t left;
  bool valid = true;

  const uint8_t* take(size_t count) {
    valid &= count <= left;
    if (!valid) return nullptr;
    left -= count;
    return std::exchange(next, next + count);
  }
  template <typename T>
  T read() {
    T value = {};
    if (const uint8_t* from = take(sizeof(T))) std::memcpy(&value, from, sizeof(T));
    return value;
  }
};

// The elements may be at any alignment, so they are only fit to be copied.
bool read_tensor(Reader& reader, Tensor& tensor) {
  const auto type = reader.read<uint32_t>();
  const auto rank = reader.read<uint32_t>();
  if (type >= kTypeCount || rank > kMaxRank) return false;
  tensor.type = static_cast<Type>(type);
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const auto size = reader.read<int64_t>();
    if (size < 0 || size > kMaxBytes) return false;
    tensor.shape.append(static_cast<Index>(size));
  }
  if (!tensor.shape.fits(tensor.type)) return false;
  tensor.data = const_cast<uint8_t*>(reader.take(tensor.bytes()));
  return reader.valid;
}

// Goes through the entries: once to check them and find memory, and then to apply them.
Status read_entries(Interpreter& interpreter, Reader reader, uint32_t entries, bool apply) {
  const Array<State>& states = interpreter.model().states;
  for (Index i = 0; i < states.size(); ++i) {
    Reader ahead = reader;
    const auto length = ahead.read<uint32_t>();
    const uint8_t* name = ahead.take(length);
    if (!entries || !name || length != std::strlen(states[i].port.name) ||
        std::memcmp(name, states[i].port.name, length) != 0) {
      if (apply) interpreter.reset_state(i);
      continue;
    }
    Tensor value;
    EF_REQUIRE(read_tensor(ahead, value), "the saved state is damaged: a tensor is not valid");
    EF_TRY(apply ? interpreter.set_state(i, value) : interpreter.make_room_for_state(i, value));
    reader = ahead;
    --entries;
  }
  EF_REQUIRE(!entries && !reader.left, "the state was saved from a model with other states");
  return {};
}

}  // namespace

size_t save_state(const Interpreter& interpreter, void* bytes) {
  const Array<State>& states = interpreter.model().states;
  Header header;
  header.weights_crc = interpreter.model().weights_crc;
  Writer writer = {static_cast<uint8_t*>(bytes), sizeof(Header)};
  for (Index i = 0; i < states.size(); ++i) {
    if (!has_changed(interpreter, i)) continue;
    const Tensor& value = interpreter.state(i);
    const auto length = static_cast<uint32_t>(std::strlen(states[i].port.name));
    writer.write(length);
    writer.write(states[i].port.name, length);
    writer.write(static_cast<uint32_t>(value.type));
    writer.write(static_cast<uint32_t>(value.shape.rank));
    for (int axis = 0; axis < value.shape.rank; ++axis) writer.write(int64_t{value.shape[axis]});
    writer.write_elements(value);
    ++header.entries;
  }
  if (bytes) std::memcpy(bytes, &header, sizeof(header));
  writer.write(bytes ? crc32c(bytes, writer.size) : uint32_t{0});
  return writer.size;
}

Status restore_state(Interpreter& interpreter, const void* bytes, size_t size) {
  const Header ours;
  Reader reader = {static_cast<const uint8_t*>(bytes), size};
  const auto header = reader.read<Header>();
  uint32_t crc = 0;
  EF_REQUIRE(reader.valid && reader.left >= sizeof(crc), "the saved state is empty or cut short");
  EF_REQUIRE(std::memcmp(header.identifier, ours.identifier, sizeof(ours.identifier)) == 0,
             "these bytes are not a saved state");
  EF_REQUIRE(header.version == ours.version,
             "the saved state is damaged, or newer than this runtime: it has version {}, and this "
             "runtime reads version {}",
             header.version, ours.version);
  reader.left -= sizeof(crc);
  std::memcpy(&crc, reader.next + reader.left, sizeof(crc));
  EF_REQUIRE(has_checksum(bytes, size - sizeof(crc), crc),
             "the saved state is damaged or cut short: its checksum is wrong");
  EF_REQUIRE(header.weights_crc == interpreter.model().weights_crc,
             "the state was saved from a model with other weights");
  EF_TRY(read_entries(interpreter, reader, header.entries, false));
  return read_entries(interpreter, reader, header.entries, true);
}

}  // namespace edgeflow
