#pragma once

#include <gtest/gtest.h>
#include <torch/types.h>

namespace dalle {

// NaN is close to nothing.
inline testing::AssertionResult close(const torch::Tensor& actual, const torch::Tensor& expected,
                                      double tolerance) {
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure()
           << "the shape is " << actual.sizes() << ", not " << expected.sizes();
  }
  const auto error = (actual.cpu().to(torch::kDouble) - expected.cpu().to(torch::kDouble))
                         .abs()
                         .max()
                         .item<double>();
  if (error <= tolerance) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "off by " << error << ", more than " << tolerance;
}

}  // namespace dalle
