// Compiled once for each reader, with DALLE_FUZZ naming its function.

#include <cstddef>
#include <cstdint>

#include "fuzz/readers.h"

#ifndef DALLE_FUZZ
#define DALLE_FUZZ fuzz_torch_file
#endif

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dalle::DALLE_FUZZ({reinterpret_cast<const char*>(data), size});
  return 0;
}
