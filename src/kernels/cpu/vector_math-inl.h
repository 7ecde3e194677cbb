// What every CPU kernel is built from. Highway includes this file once for each instruction set.
#if defined(DALLE_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DALLE_VECTOR_MATH_INL_H
#undef DALLE_VECTOR_MATH_INL_H
#else
#define DALLE_VECTOR_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr float kHidden = -std::numeric_limits<float>::infinity();

HWY_INLINE Vector broadcast(float value) {
  return hn::Set(kFloats, value);
}
HWY_INLINE float sum_of(Vector lanes) {
  return hn::GetLane(hn::SumOfLanes(kFloats, lanes));
}
HWY_INLINE float maximum_of(Vector lanes) {
  return hn::GetLane(hn::MaxOfLanes(kFloats, lanes));
}

// One vector's place in a row. The last of a row may be short.
template <bool kWhole>
struct Place {
  int64_t first;
  int64_t count;

  // Lanes past the row's end get `padding`.
  HWY_INLINE Vector load(const float* row, float padding = 0) const {
    if constexpr (kWhole) {
      return hn::LoadU(kFloats, row + first);
    } else {
      std::array<float, kLanes> lanes{};
      lanes.fill(padding);
      std::copy_n(row + first, count, lanes.begin());
      return hn::LoadU(kFloats, lanes.data());
    }
  }

  HWY_INLINE void store(Vector value, float* row) const {
    if constexpr (kWhole) {
      hn::StoreU(value, kFloats, row + first);
    } else {
      std::array<float, kLanes> lanes{};
      hn::StoreU(value, kFloats, lanes.data());
      std::copy_n(lanes.begin(), count, row + first);
    }
  }

  HWY_INLINE void add(Vector value, float* row) const { store(hn::Add(load(row), value), row); }
};

// Calls visit(place) for each vector of a row of `width` floats.
template <class Visitor>
HWY_INLINE void for_each_place(int64_t width, const Visitor& visit) {
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) {
    visit(Place<true>{.first = first, .count = kLanes});
  }
  if (first < width) {
    visit(Place<false>{.first = first, .count = width - first});
  }
}

// e^x for x <= 0, with tiny results flushed to zero because denormals are slow. NaN stays NaN.
// Highway's Exp takes twice as long, since it also serves results that overflow or are denormal.
HWY_INLINE Vector exp_nonpositive(Vector x) {
  // Adding this rounds to a whole number n, and leaves the exponent of 2^n in the low bits.
  const Vector rounder = broadcast(0x1.8p23F + 127);
  const Vector rounded = hn::MulAdd(x, broadcast(1.44269504F), rounder);
  const Vector n = hn::Sub(rounded, rounder);
  // x - n log 2, with the logarithm in two parts so that the first product is exact.
  const Vector rest =
      hn::NegMulAdd(n, broadcast(-2.12194440e-4F), hn::NegMulAdd(n, broadcast(0.693359375F), x));
  Vector series = broadcast(1.0F / 720);
  for (const float coefficient : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, rest, broadcast(coefficient));
  }
  const Vector power =
      hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, broadcast(-60)), hn::Mul(series, power));
}

HWY_INLINE float largest_in(const float* row, int64_t width) {
  Vector largest = broadcast(kHidden);
  for_each_place(
      width, [&](auto place) HWY_ATTR { largest = hn::Max(largest, place.load(row, kHidden)); });
  return maximum_of(largest);
}

// Replaces each x of the row with e^(x - largest), and returns their sum.
HWY_INLINE float exponentiate(float* row, int64_t width, float largest) {
  Vector sum = hn::Zero(kFloats);
  for_each_place(width, [&](auto place) HWY_ATTR {
    const Vector weight = exp_nonpositive(hn::Sub(place.load(row, kHidden), broadcast(largest)));
    place.store(weight, row);
    sum = hn::Add(sum, weight);
  });
  return sum_of(sum);
}

HWY_INLINE float dot(const float* left, const float* right, int64_t width) {
  Vector sum = hn::Zero(kFloats);
  for_each_place(width, [&](auto place) HWY_ATTR {
    sum = hn::MulAdd(place.load(left), place.load(right), sum);
  });
  return sum_of(sum);
}

}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
