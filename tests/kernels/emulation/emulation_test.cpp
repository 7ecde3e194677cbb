// The emulation is only worth something if it has the hardware's layouts and notices faults.

#include <gmock/gmock.h>
#include <gpu_hardware.h>

#include "banks.h"
#include "fragment_layouts.h"

namespace dalle::gpu::emulation {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// A CuTe layout: an index is split into digits, lowest first, and each digit has a stride.
int cute(int index, const std::vector<std::pair<int, int>>& sizes_and_strides) {
  int offset = 0;
  for (const auto& [size, stride] : sizes_and_strides) {
    offset += index % size * stride;
    index /= size;
  }
  return offset;
}

// The figures are those of CUTLASS 4.2's cute/atom/mma_traits_sm80.hpp and copy_traits_sm75.hpp.
TEST(Emulation, FragmentLayoutsAgreeWithCute) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < 8; ++element) {
      const int index = lane + kWarpSize * element;
      const int left = cute(index, {{4, 32}, {8, 1}, {2, 16}, {2, 8}, {2, 128}});
      EXPECT_EQ(left_operand_cell(lane, element), (Cell{left % 16, left / 16}));
      // CuTe counts ldmatrix's offsets in bits.
      const int plain = cute(index, {{32, 32}, {2, 16}, {4, 1024}}) / 16;
      EXPECT_EQ(loaded_cell(lane, element, false), (Cell{plain / 8, plain % 8}));
      const int transposed = cute(index, {{4, 256}, {8, 16}, {2, 128}, {4, 1024}}) / 16;
      EXPECT_EQ(loaded_cell(lane, element, true), (Cell{transposed / 8, transposed % 8}));
    }
    for (int element = 0; element < 4; ++element) {
      const int index = lane + kWarpSize * element;
      const int right = cute(index, {{4, 16}, {8, 1}, {2, 8}, {2, 64}});
      EXPECT_EQ(right_operand_cell(lane, element), (Cell{right / 8, right % 8}));
      const int sum = cute(index, {{4, 32}, {8, 1}, {2, 16}, {2, 8}});
      EXPECT_EQ(accumulator_cell(lane, element), (Cell{sum % 16, sum / 16}));
    }
  }
}

struct Precautions {
  bool wait = true;
  bool barrier_before_reading = true;
  bool barrier_before_reuse = true;
};

// Each thread copies a value in and reads the one that a thread of the other warp copied.
bool exchange_works(Precautions precautions) {
  constexpr int kThreads = 2 * kWarpSize;
  const std::vector<Float4> source(kThreads, {1, 1, 1, 1});
  float sum = 0;
  run_blocks({.threads = kThreads, .shared_bytes = kThreads * sizeof(Float4)}, [&] {
    auto* shared = reinterpret_cast<Float4*>(shared_memory());
    copy_async(shared + thread_index(), &source[thread_index()], true);
    if (precautions.wait) {
      wait_for_copies();
    }
    if (precautions.barrier_before_reading) {
      sync_block();
    }
    sum += shared[(thread_index() + kWarpSize) % kThreads].x;
    if (precautions.barrier_before_reuse) {
      sync_block();
    }
    copy_async(shared + thread_index(), &source[thread_index()], true);
  });
  return sum == kThreads;
}

TEST(Emulation, AMissingWaitOrBarrierSpoilsTheResult) {
  EXPECT_TRUE(exchange_works({}));
  EXPECT_FALSE(exchange_works({.wait = false}));
  EXPECT_FALSE(exchange_works({.barrier_before_reading = false}));
  EXPECT_FALSE(exchange_works({.barrier_before_reuse = false}));
}

void expect_fault(const Launch& launch, const std::function<void()>& body,
                  const std::string& fault) {
  EXPECT_THAT([&] { run_blocks(launch, body); }, ThrowsMessage<std::logic_error>(HasSubstr(fault)));
}

TEST(Emulation, DivergenceAndMisuseAreFaults) {
  expect_fault(
      {},
      [] {
        if (thread_index() < 5) {
          shuffle(1, 0);
        }
      },
      "diverged");
  expect_fault(
      {.threads = 64},
      [] {
        if (thread_index() < 32) {
          sync_block();
        }
      },
      "barrier");
  expect_fault(
      {.shared_bytes = 64},
      [] {
        uint32_t words[4];
        load_matrices(words, shared_memory() + 8);
      },
      "aligned");
  expect_fault(
      {.ampere = false},
      [] {
        float sum[4] = {};
        mma_depth16(Half{}, sum, {0, 0, 0, 0}, 0, 0);
      },
      "8.0");
}

TEST(Emulation, CountsTheTurnsThatLanesTakeAtOneBank) {
  for (const auto& [stride, conflicts] : {std::pair{0, 0}, {4, 0}, {8, 1}, {128, 31}, {132, 0}}) {
    BankCounter counter;  // NOLINT(misc-const-correctness): the blocks write to it
    run_blocks({.shared_bytes = kWarpSize * 132},
               [step = stride] { shared_as<float>(shared_memory() + thread_index() * step) = 0; });
    EXPECT_EQ(counter.conflicts, conflicts) << stride;
  }
}

}  // namespace
}  // namespace dalle::gpu::emulation
