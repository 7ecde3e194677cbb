#include "warp.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <cstring>

#include "fragment_layouts.h"

namespace dalle::gpu::emulation {
namespace {

using Lanes = std::span<Instruction, kWarpSize>;

uint16_t element_of(std::span<const uint32_t> registers, int element) {
  return static_cast<uint16_t>(registers[element / 2] >> (16 * (element % 2)));
}

void shuffle(Lanes lanes) {
  for (Instruction& lane : lanes) {
    lane.c[1] = lanes[lane.lane % kWarpSize].c[0];
  }
}

void load_matrices(Lanes lanes, bool transposed) {
  std::array<std::array<uint16_t, 8>, kWarpSize> rows{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::memcpy(rows[lane].data(), lanes[lane].address, sizeof(rows[lane]));
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    lanes[lane].a = {};
    for (int element = 0; element < 8; ++element) {
      const Cell cell = loaded_cell(lane, element, transposed);
      lanes[lane].a[element / 2] |= uint32_t{rows[cell.row][cell.column]} << (16 * (element % 2));
    }
  }
}

void multiply(Lanes lanes, int depth, float (*widen)(uint16_t)) {
  std::array<std::array<float, 16>, 16> left{};
  std::array<std::array<float, 8>, 16> right{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < depth / 2; ++element) {
      const Cell cell = left_operand_cell(lane, element);
      left[cell.row][cell.column] = widen(element_of(lanes[lane].a, element));
    }
    for (int element = 0; element < depth / 4; ++element) {
      const Cell cell = right_operand_cell(lane, element);
      right[cell.row][cell.column] = widen(element_of(lanes[lane].b, element));
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < 4; ++element) {
      const Cell cell = accumulator_cell(lane, element);
      for (int step = 0; step < depth; ++step) {
        lanes[lane].c[element] += left[cell.row][step] * right[step][cell.column];
      }
    }
  }
}

}  // namespace

void execute(Lanes lanes) {
  switch (lanes[0].opcode) {
    case Opcode::kShuffle:
      shuffle(lanes);
      break;
    case Opcode::kLoad:
    case Opcode::kLoadTransposed:
      load_matrices(lanes, lanes[0].opcode == Opcode::kLoadTransposed);
      break;
    case Opcode::kMmaDepth8:
      multiply(lanes, 8, half_to_float);
      break;
    case Opcode::kMmaHalf:
      multiply(lanes, 16, half_to_float);
      break;
    case Opcode::kMmaBFloat16:
      multiply(lanes, 16, bfloat16_to_float);
      break;
    case Opcode::kExit:
    case Opcode::kBarrier:
    case Opcode::kWarpBarrier:
      break;
  }
}

float half_to_float(uint16_t bits) {
  return c10::Half(bits, c10::Half::from_bits());
}

float bfloat16_to_float(uint16_t bits) {
  return c10::BFloat16(bits, c10::BFloat16::from_bits());
}

uint16_t float_to_half(float value) {
  return c10::Half(value).x;
}

uint16_t float_to_bfloat16(float value) {
  return c10::BFloat16(value).x;
}

}  // namespace dalle::gpu::emulation
