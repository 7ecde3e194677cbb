#pragma once

#include <cstdint>

// The 16-bit types are only bits here: tensor cores and `pack` do all arithmetic on them.
namespace dalle::gpu {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

struct alignas(8) Float2 {
  float x, y;
};

struct alignas(16) Float4 {
  float x, y, z, w;
};

constexpr int kWarpSize = 32;

}  // namespace dalle::gpu
