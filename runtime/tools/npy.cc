#include "npy.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <iterator>

namespace edgeflow::tools {
namespace {

constexpr char kMagic[] = "\x93NUMPY";
constexpr size_t kMagicSize = sizeof(kMagic) - 1;
// By ef_type.
constexpr const char* kCodes[] = {"f4", "f2", "f8", "i1", "i2", "i4",
                                  "i8", "u1", "u2", "u4", "u8", "b1"};

// The header is a Python dict. Gives the text from the value of `key` on.
std::string value_of(const std::string& header, const std::string& key) {
  const size_t colon = header.find(':', header.find("'" + key + "'"));
  const size_t start =
      colon == std::string::npos ? colon : header.find_first_not_of(' ', colon + 1);
  return start == std::string::npos ? "" : header.substr(start);
}

bool read_type(const std::string& text, ef_type& type) {
  for (size_t i = 0; i < std::size(kCodes); ++i) {
    if (text.size() < 5 || text.compare(2, 3, std::string(kCodes[i]) + "'") != 0) continue;
    type = static_cast<ef_type>(i);
    return true;
  }
  return false;
}

bool read_shape(const std::string& text, std::vector<int64_t>& shape) {
  const char* next = text.c_str();
  if (*next++ != '(') return false;
  while (std::isdigit(static_cast<unsigned char>(*next))) {
    char* end = nullptr;
    shape.push_back(std::strtoll(next, &end, 10));
    next = end + std::strspn(end, "L, ");
  }
  return *next == ')';
}

void make_row_major(Array& array) {
  const size_t size = ef_type_size(array.type);
  const std::vector<char> columns = array.bytes;
  for (size_t at = 0; at < columns.size(); at += size) {
    size_t from = 0;
    size_t rest = at / size;
    for (auto length = array.shape.rbegin(); length != array.shape.rend(); ++length) {
      from = from * *length + rest % *length;
      rest /= *length;
    }
    std::memcpy(&array.bytes[at], &columns[from * size], size);
  }
}

bool is_integer(ef_type type) { return type >= EF_INT8 && type <= EF_UINT64; }

// The low `ef_type_size(type)` bytes of `bits` as a number of that type, modulo 2^64.
uint64_t extended(uint64_t bits, ef_type type) {
  const size_t unused = 64 - 8 * ef_type_size(type);
  bits <<= unused;
  return type <= EF_INT64 ? static_cast<int64_t>(bits) >> unused : bits >> unused;
}

// Between integers, or from float64 to float32. False if an integer does not fit.
bool convert(Array& array, ef_type type) {
  const size_t from_size = ef_type_size(array.type);
  const size_t to_size = ef_type_size(type);
  std::vector<char> bytes(array.bytes.size() / from_size * to_size);
  for (size_t i = 0; i * to_size < bytes.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &array.bytes[i * from_size], from_size);
    if (type == EF_FLOAT32) {
      double wide = 0;
      std::memcpy(&wide, &bits, sizeof(wide));
      const auto narrow = static_cast<float>(wide);
      std::memcpy(&bits, &narrow, sizeof(narrow));
    } else {
      bits = extended(bits, array.type);
      const bool changes_sign = (bits >> 63) && (type <= EF_INT64) != (array.type <= EF_INT64);
      if (extended(bits, type) != bits || changes_sign) return false;
    }
    std::memcpy(&bytes[i * to_size], &bits, to_size);
  }
  array.type = type;
  array.bytes.swap(bytes);
  return true;
}

}  // namespace

ef_tensor Array::tensor() const {
  ef_tensor tensor = {type, static_cast<int32_t>(shape.size()), {}, bytes.data()};
  std::copy(shape.begin(), shape.end(), tensor.shape);
  return tensor;
}

Problem decode_npy(const std::string& file, Array& array) {
  if (file.compare(0, 2, "PK") == 0) return "it is a .npz archive; save each array with np.save";
  if (file.size() < kMagicSize + 6 || file.compare(0, kMagicSize, kMagic) != 0) {
    return "it is not a .npy file";
  }
  const size_t length_size = file[kMagicSize] == 1 ? 2 : 4;
  const size_t start = kMagicSize + 2 + length_size;
  uint32_t length = 0;
  std::memcpy(&length, &file[kMagicSize + 2], length_size);
  if (length > file.size() - start) return "it is cut short";
  const std::string header = file.substr(start, length);
  const std::string type = value_of(header, "descr");
  if (!read_type(type, array.type)) return "it does not hold plain real numbers or booleans";
  if (!read_shape(value_of(header, "shape"), array.shape)) return "its header is damaged";
  if (array.shape.size() > EF_MAX_RANK)
    return "it has over " + std::to_string(EF_MAX_RANK) + " axes";

  const size_t size = ef_type_size(array.type);
  size_t bytes = size;
  for (const int64_t axis : array.shape) {
    if (__builtin_mul_overflow(bytes, axis, &bytes)) return "its header is damaged";
  }
  if (bytes > file.size() - start - length) return "it is cut short";
  const char* elements = file.data() + start + length;
  array.bytes.assign(elements, elements + bytes);
  for (size_t at = 0; type[1] == '>' && at < bytes; at += size) {
    std::reverse(array.bytes.data() + at, array.bytes.data() + at + size);
  }
  if (value_of(header, "fortran_order").compare(0, 4, "True") == 0) make_row_major(array);
  return "";
}

std::string encode_npy(const ef_tensor& tensor) {
  size_t bytes = ef_type_size(tensor.type);
  std::string header = std::string("{'descr': '") + (bytes == 1 ? '|' : '<') + kCodes[tensor.type];
  header += "', 'fortran_order': False, 'shape': (";
  for (int axis = 0; axis < tensor.rank; ++axis) {
    header += std::to_string(tensor.shape[axis]) + ",";
    bytes *= tensor.shape[axis];
  }
  header += ")}";
  // The elements start at a multiple of 64.
  header.append(63 - (kMagicSize + 4 + header.size()) % 64, ' ').push_back('\n');
  std::string file = kMagic;
  file += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  file += header;
  if (bytes) file.append(static_cast<const char*>(tensor.data), bytes);
  return file;
}

Problem fit_to_port(const ef_port& port, Array& array) {
  if (static_cast<size_t>(port.rank) == array.shape.size() + 1 && std::abs(port.shape[0]) == 1) {
    array.shape.insert(array.shape.begin(), 1);
  }
  const bool convertible = (array.type == EF_FLOAT64 && port.type == EF_FLOAT32) ||
                           (is_integer(array.type) && is_integer(port.type));
  if (array.type == port.type || !convertible || convert(array, port.type)) return "";
  return Problem("it holds a number that does not fit the type of the input \"") + port.name + "\"";
}

}  // namespace edgeflow::tools
