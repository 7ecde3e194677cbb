#include <gtest/gtest.h>

#include "emulated_kernel.h"
#include "ops/attention_suite.h"

namespace dalle {
namespace {

KernelUnderTest emulated(int capability, torch::ScalarType type) {
  return {.name = concat("sm", capability, "_", type),
          .kernel = emulated_cuda_kernel(capability),
          .type = type};
}

INSTANTIATE_TEST_SUITE_P(Emulated, AttentionKernelTest,
                         testing::Values(emulated(80, torch::kFloat), emulated(80, torch::kHalf),
                                         emulated(80, torch::kBFloat16), emulated(75, torch::kHalf),
                                         emulated(75, torch::kBFloat16)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace dalle

// The sanitizer asks for these by name. LibTorch keeps its registries until the process ends, and
// the fibers' stacks cannot have the shadow frames that detect use after return.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:detect_stack_use_after_return=0";
}
