#include "model/container.h"

#include <cstring>

#include "base/index.h"
#include "platform/cpu.h"

namespace edgeflow {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kLargestGraph = size_t{1} << 30;

struct Trailer {
  uint64_t graph_size;
  uint64_t weights_size;
  uint32_t graph_crc;
  uint32_t weights_crc;
  uint32_t format_version;
  char identifier[4];
};
static_assert(sizeof(Trailer) == 32);
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in place");

bool has_text(const uint8_t* bytes, size_t size, size_t place, const char* text) {
  const size_t length = std::strlen(text);
  return size >= place + length && std::memcmp(bytes + place, text, length) == 0;
}

Status foreign(const uint8_t* bytes, size_t size) {
  const char* what = "it is not an edgeflow model; `edgeflow convert` makes one";
  if (size < 8) what = "it is empty or cut short";
  if (has_text(bytes, size, 4, "TFL3")) what = "it is a TFLite model; run `edgeflow convert` on it";
  if (has_text(bytes, size, 0, "version https://git-lfs")) {
    what = "it is a Git LFS pointer, not the model; run `git lfs pull`";
  }
  return fail(EF_BAD_MODEL, what);
}

Status damaged(const char* how) { return fail(EF_BAD_MODEL, "the file is damaged: {}", how); }

}  // namespace

bool has_checksum(const void* bytes, size_t size, uint32_t crc) {
#if defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  return bytes || size || crc;
#else
  return crc32c(bytes, size) == crc;
#endif
}

Status damaged_weights() { return damaged("the weights' checksum is wrong"); }

Status open_container(const void* data, size_t size, bool check_weights, Sections& sections) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  const bool starts_well = has_text(bytes, size, 4, "EFLW");
  const bool ends_well = size >= sizeof(Trailer) && has_text(bytes, size, size - 4, "EFLW");
  if (!starts_well) return ends_well ? damaged("its identifier is wrong") : foreign(bytes, size);
  if (!ends_well) return damaged("it is cut short, or its end was changed");
  EF_REQUIRE(reinterpret_cast<uintptr_t>(bytes) % 8 == 0, "a model's bytes must be aligned to 8");

  Trailer trailer;
  const size_t body = size - sizeof(Trailer);
  std::memcpy(&trailer, bytes + body, sizeof(Trailer));
  if (trailer.format_version != kFormatVersion) {
    return fail(EF_BAD_MODEL,
                "the file is damaged, or newer than this runtime: it has format version {}, and "
                "this runtime reads version {}",
                trailer.format_version, kFormatVersion);
  }
  if (trailer.graph_size > body || trailer.weights_size != body - trailer.graph_size ||
      trailer.graph_size % kCacheLine != 0 || trailer.graph_size > kLargestGraph ||
      trailer.weights_size < kWeightsSlack) {
    return damaged("its size is not the one that it records");
  }
  const auto graph_size = static_cast<size_t>(trailer.graph_size);
  if (!has_checksum(bytes, graph_size, trailer.graph_crc))
    return damaged("the graph's checksum is wrong");
  if (check_weights && !has_checksum(bytes + graph_size, body - graph_size, trailer.weights_crc)) {
    return damaged_weights();
  }
  sections = {bytes, graph_size, bytes + graph_size, body - graph_size - kWeightsSlack,
              trailer.weights_crc};
  return {};
}

}  // namespace edgeflow
