#include "dalle/kernels/cpu/rotary.h"

#include "dalle/kernels/cpu/parallel.h"
#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rotary.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

template <class Place>
HWY_INLINE Vector load_swapped(Place place, const float* row, [[maybe_unused]] int64_t width) {
#if HWY_TARGET == HWY_SCALAR
  return broadcast((place.first ^ 1) < width ? row[place.first ^ 1] : 0);
#else
  return hn::Reverse2(kFloats, place.load(row));
#endif
}

void rotate_rows(const RotaryProblem& problem, const float* input, float* output) {
  const Rows rows{.count = problem.batch * problem.positions,
                  .width = problem.heads * problem.head_dim};
  parallel_rows(rows, [&](int64_t begin, int64_t end) HWY_ATTR {
    const int64_t dim = problem.head_dim;
    const Vector direction = broadcast(problem.backwards ? -1 : 1);
    for (int64_t row = begin; row < end; ++row) {
      const float* cosines = problem.cosines + row % problem.positions * dim;
      const float* sines = problem.sines + row % problem.positions * dim;
      for (int64_t first = row * rows.width; first < (row + 1) * rows.width; first += dim) {
        for_each_place(dim, [&](auto place) HWY_ATTR {
          const Vector across = hn::Mul(load_swapped(place, input + first, dim),
                                        hn::Mul(place.load(sines), direction));
          place.store(hn::MulAdd(place.load(input + first), place.load(cosines), across),
                      output + first);
        });
      }
    }
  });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(rotate_rows);

void rotate_pairs(const RotaryProblem& problem, const float* input, float* output) {
  HWY_DYNAMIC_DISPATCH(rotate_rows)(problem, input, output);
}

}  // namespace dalle
#endif
