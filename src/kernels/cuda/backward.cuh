#pragma once

// With weights P = exp(scores - log_sum_exp) and delta = output . output_grad for each query:
//   score_grad = P * (output_grad values^T - delta)
//   query_grad = score_grad keys,  key_grad = score_grad^T queries,  value_grad = P^T output_grad
// Each gradient row is written by the one block that owns it, so the result is deterministic. The
// price is that P is computed in both passes.

#include "sweep.cuh"

namespace dalle::gpu {

// A tile of queries visits its keys and values. It also writes `delta` for KeyGradPass.
template <class S>
class QueryGradPass : public Sweep<S, 2> {
 public:
  DALLE_DEVICE explicit QueryGradPass(const AttentionProblem& problem)
      : Sweep<S, 2>(problem, problem.by_query) {}

  DALLE_DEVICE void run() {
    this->load_own(0, this->input(kQuery));
    this->load_own(1, this->output_grad());
    DALLE_UNROLL
    for (int half = 0; half < 2; ++half) {
      delta_[half] = quad_sum(this->has_row(half) ? partial_delta(this->own_slot(half)) : 0);
      if (this->has_row(half)) {
        log_sum_exp_[half] = this->by_slot(this->problem_.log_sum_exp)[this->own_slot(half)];
        if (index_in_quad() == 0) {
          this->by_slot(this->problem_.delta)[this->own_slot(half)] = delta_[half];
        }
      }
    }
    this->sweep(*this, this->input(kKey), this->input(kValue));
    this->store(this->input_grad(kQuery), query_grads_,
                {this->problem_.scale, this->problem_.scale});
  }

  template <int kWidth>
  DALLE_DEVICE void visit(const Visit& visit, SharedRows<S> keys, SharedRows<S> values) {
    const Fragment<kWidth> scores = this->template masked_scores<kWidth>(visit, keys);
    Fragment<kWidth> grads = dot_rows<kWidth>(this->own(1), values);
    const float scale = this->score_scale();
    grads.for_each([&](float& grad, int half, int column) {
      grad = fast_exp2(fmaf(scores.at(half, column), scale, -log_sum_exp_[half])) *
             (grad - delta_[half]);
    });
    add_weighted(query_grads_, grads, keys);
  }

 private:
  DALLE_DEVICE float partial_delta(int slot) const {
    float sum = 0;
    DALLE_UNROLL
    for (int first = 0; first < S::kRowChunks; first += 4) {
      const auto result = load_global_chunk(this->output().row(slot), first + index_in_quad());
      const auto upstream =
          load_global_chunk(this->output_grad().row(slot), first + index_in_quad());
      DALLE_UNROLL
      for (int index = 0; index < Chunk<typename S::Element>::kSize; ++index) {
        sum = fmaf(widen(result.elements[index]), widen(upstream.elements[index]), sum);
      }
    }
    return sum;
  }

  Fragment<S::kDim> query_grads_;
  float log_sum_exp_[2] = {};
  float delta_[2] = {};
};

// A tile of keys visits the queries that see it. Here rows are keys and columns are queries.
template <class S>
class KeyGradPass : public Sweep<S, 2> {
 public:
  DALLE_DEVICE explicit KeyGradPass(const AttentionProblem& problem)
      : Sweep<S, 2>(problem, problem.by_key) {}

  DALLE_DEVICE void run() {
    this->load_own(0, this->input(kKey));
    this->load_own(1, this->input(kValue));
    this->sweep(*this, this->input(kQuery), this->output_grad());
    this->store(this->input_grad(kKey), key_grads_, {this->problem_.scale, this->problem_.scale});
    this->store(this->input_grad(kValue), value_grads_, {1, 1});
  }

  template <int kWidth>
  DALLE_DEVICE void visit(const Visit& visit, SharedRows<S> queries, SharedRows<S> output_grads) {
    const int own_first = 2 * index_in_quad();
    const float* log_sum_exp = this->by_slot(this->problem_.log_sum_exp) + visit.first + own_first;
    const float* delta = this->by_slot(this->problem_.delta) + visit.first + own_first;
    // Columns past the visit's end are masked, so any finite value serves for them.
    const auto of_query = [&](const float* array, int column) {
      return column < visit.count - own_first ? array[column] : 0.0F;
    };

    Fragment<kWidth> weights = this->template masked_scores<kWidth>(visit, queries);
    const float scale = this->score_scale();
    weights.for_each([&](float& score, int /*half*/, int column) {
      score = fast_exp2(fmaf(score, scale, -of_query(log_sum_exp, column)));
    });
    add_weighted(value_grads_, weights, output_grads);

    Fragment<kWidth> grads = dot_rows<kWidth>(this->own(1), output_grads);
    grads.for_each([&](float& grad, int half, int column) {
      grad = weights.at(half, column) * (grad - of_query(delta, column));
    });
    add_weighted(key_grads_, grads, queries);
  }

 private:
  Fragment<S::kDim> key_grads_;
  Fragment<S::kDim> value_grads_;
};

}  // namespace dalle::gpu
