#include "dalle/kernels/cpu/gumbel.h"

#include <cmath>
#include <vector>

#include "targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gumbel.cpp"
#include <hwy/foreach_target.h>

#include "vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dalle::HWY_NAMESPACE {
namespace {

// noisy = logits * logit_factor + noise * noise_factor
HWY_INLINE void add_noise(const NoisyLogits& input, int64_t row, float logit_factor,
                          float noise_factor, float* noisy) {
  const int64_t width = input.rows.width;
  const uint64_t seed = random_word(input.seed, input.first_sample + row / input.rows_per_sample);
  const int64_t first = row % input.rows_per_sample * width;
  for (int64_t index = 0; index < width; ++index) {
    noisy[index] = uniform_draw(seed, first + index);
  }
  // Two short loops keep more vectors in flight than one long chain of operations would.
  for_each_place(width, [&](auto place) HWY_ATTR {
    place.store(hn::Neg(hn::Log(kFloats, place.load(noisy, 1))), noisy);
  });
  const float* logits = input.logits + row * width;
  for_each_place(width, [&](auto place) HWY_ATTR {
    place.store(hn::NegMulAdd(hn::Log(kFloats, place.load(noisy, 1)), broadcast(noise_factor),
                              hn::Mul(place.load(logits), broadcast(logit_factor))),
                noisy);
  });
}

void softmax_rows(const NoisyLogits& input, float* output) {
  parallel_rows(input.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
    const int64_t width = input.rows.width;
    for (int64_t row = begin; row < end; ++row) {
      float* weights = output + row * width;
      add_noise(input, row, 1 / input.temperature, 1 / input.temperature, weights);
      const Vector share = broadcast(1 / exponentiate(weights, width, largest_in(weights, width)));
      for_each_place(width, [&](auto place) HWY_ATTR {
        place.store(hn::Mul(place.load(weights), share), weights);
      });
    }
  });
}

// Draws without sorting: the largest noisy logit wins if the filter keeps it. If not, the filter
// keeps nothing less likely either, and the draw is made again among the likelier ones.
class Draw {
 public:
  Draw(const NoisyLogits& input, CandidateFilter filter)
      : input_(input), filter_(filter), width_(input.rows.width), noisy_(width_) {}

  int64_t from_row(int64_t row) {
    logits_ = input_.logits + row * width_;
    add_noise(input_, row, 1 / input_.temperature, 1, noisy_.data());
    const float allowance = filter_.mass < 1 ? filter_.mass * weigh_candidates() : 0;
    // Each round rules out a candidate, unless the row has NaN. Any token will do then: the caller
    // looks for NaN.
    for (int64_t left = width_;;) {
      const int64_t winner =
          (std::ranges::find(noisy_, largest_in(noisy_.data(), width_)) - noisy_.begin()) % width_;
      const int64_t likelier = keep_likelier(logits_[winner]);
      const bool kept = likelier < filter_.count &&
                        (filter_.mass >= 1 || weight_above(logits_[winner]) < allowance);
      if (kept || likelier == 0 || likelier >= left) {
        return winner;
      }
      left = likelier;
    }
  }

 private:
  // Sets `weights_`, and returns the sum of those that the count keeps.
  float weigh_candidates() {
    weights_.assign(logits_, logits_ + width_);
    float least = kHidden;
    if (filter_.count < width_) {
      std::ranges::replace_if(weights_, [](float logit) { return std::isnan(logit); }, kHidden);
      std::ranges::nth_element(weights_, weights_.end() - filter_.count);
      least = std::nextafter(weights_[width_ - filter_.count], kHidden);
    }
    for (int64_t index = 0; index < width_; ++index) {
      weights_[index] = logits_[index] / input_.temperature;
    }
    exponentiate(weights_.data(), width_, largest_in(weights_.data(), width_));
    return weight_above(least);
  }

  float weight_above(float logit) const {
    Vector sum = hn::Zero(kFloats);
    for_each_place(width_, [&](auto place) HWY_ATTR {
      const auto above = hn::Gt(place.load(logits_), broadcast(logit));
      sum = hn::Add(sum, hn::IfThenElseZero(above, place.load(weights_.data())));
    });
    return sum_of(sum);
  }

  // Takes the others out of the draw, and counts these.
  int64_t keep_likelier(float logit) {
    size_t count = 0;
    for_each_place(width_, [&](auto place) HWY_ATTR {
      const auto above = hn::Gt(place.load(logits_, kHidden), broadcast(logit));
      count += hn::CountTrue(kFloats, above);
      place.store(hn::IfThenElse(above, place.load(noisy_.data()), broadcast(kHidden)),
                  noisy_.data());
    });
    return static_cast<int64_t>(count);
  }

  const NoisyLogits& input_;
  CandidateFilter filter_;
  int64_t width_;
  const float* logits_ = nullptr;
  std::vector<float> noisy_;
  std::vector<float> weights_;
};

void draw_rows(const NoisyLogits& input, CandidateFilter filter, int64_t* tokens) {
  parallel_rows(input.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
    Draw draw(input, filter);
    for (int64_t row = begin; row < end; ++row) {
      tokens[row] = draw.from_row(row);
    }
  });
}

}  // namespace
}  // namespace dalle::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dalle {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(draw_rows);

void gumbel_softmax_rows(const NoisyLogits& input, float* output) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(input, output);
}

void draw_candidates(const NoisyLogits& input, CandidateFilter filter, int64_t* tokens) {
  HWY_DYNAMIC_DISPATCH(draw_rows)(input, filter, tokens);
}

}  // namespace dalle
#endif
