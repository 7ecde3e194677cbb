#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/cuda/elements.h"

// The instructions that the 32 lanes of a warp execute together.
namespace dalle::gpu::emulation {

enum class Opcode : uint8_t {
  kExit,
  kBarrier,
  kWarpBarrier,
  kShuffle,
  kLoad,
  kLoadTransposed,
  kMmaDepth8,
  kMmaHalf,
  kMmaBFloat16
};

// One lane's operands, which `execute` replaces with its results.
struct Instruction {
  Opcode opcode = Opcode::kExit;
  std::array<uint32_t, 4> a{};
  std::array<uint32_t, 2> b{};
  std::array<float, 4> c{};
  const void* address = nullptr;
  int lane = 0;
};

void execute(std::span<Instruction, kWarpSize> lanes);

float half_to_float(uint16_t bits);
float bfloat16_to_float(uint16_t bits);
uint16_t float_to_half(float value);
uint16_t float_to_bfloat16(float value);

}  // namespace dalle::gpu::emulation
