#include "dalle/kernels/cpu/query_key_norm.h"

#include <cmath>

#include "dalle/kernels/cpu/parallel.h"
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/query_key_norm.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

HWY_INLINE void normalise_head(const QueryKeyNormProblem& problem, int64_t first, float* output) {
  const int64_t dim = problem.head_dim;
  const float* x = problem.qkv + first;
  const float mean_square = dot(x, x, dim) / dim + problem.epsilon;
  const Vector factor = broadcast(1 / std::sqrt(mean_square));
  if (problem.upstream == nullptr) {
    for_each_place(dim, [&](auto place) HWY_ATTR {
      place.store(hn::Mul(place.load(x), factor), output + first);
    });
    return;
  }
  const float* grad = problem.upstream + first;
  const Vector along = broadcast(dot(grad, x, dim) / (dim * mean_square));
  for_each_place(dim, [&](auto place) HWY_ATTR {
    place.store(hn::Mul(hn::NegMulAdd(along, place.load(x), place.load(grad)), factor),
                output + first);
  });
}

void normalise_heads(const QueryKeyNormProblem& problem, float* output) {
  const int64_t width = problem.heads * problem.head_dim;
  const float* values = problem.upstream == nullptr ? problem.qkv : problem.upstream;
  parallel_rows(
      {.count = problem.positions, .width = 3 * width}, [&](int64_t begin, int64_t end) HWY_ATTR {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t value = (3 * row + 2) * width;
          for (int64_t first = 3 * row * width; first < value; first += problem.head_dim) {
            normalise_head(problem, first, output);
          }
          std::copy_n(values + value, width, output + value);
        }
      });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(normalise_heads);

void normalise_queries_and_keys(const QueryKeyNormProblem& problem, float* output) {
  HWY_DYNAMIC_DISPATCH(normalise_heads)(problem, output);
}

}  // namespace dalle
#endif
