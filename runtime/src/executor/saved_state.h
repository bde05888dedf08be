// The states that differ from their initial values, as bytes to keep between sessions.
//
// All numbers are little-endian, and nothing is padded:
//   "EFST", uint32 version, uint32 weights_crc of the model, uint32 number of entries
//   each entry, in the order of the model's states:
//     uint32 length, the name, uint32 type, uint32 rank, int64 sizes[rank], the elements
//   uint32 CRC-32C of all that comes before it
#pragma once

#include "executor/interpreter.h"

namespace edgeflow {

// Gives the size, and writes that many bytes unless `bytes` is null.
size_t save_state(const Interpreter& interpreter, void* bytes);
// States that the bytes do not list get their initial values. A failure changes none.
Status restore_state(Interpreter& interpreter, const void* bytes, size_t size);

}  // namespace edgeflow
