#pragma once

#include <torch/nn/module.h>

#include "runtime/tensor.h"

// What training a model takes, worked out from its options without building it. Each part
// counts its own share, and each model has a `footprint_of` beside it.
namespace dalle {

// Sizes count values, not bytes.
struct Footprint {
  double parameters = 0;  // that are trained
  double frozen = 0;
  double scratch = 0;  // that a pass needs whatever its batch
  // For one sample:
  double flops = 0;     // of the products, forward and backward, two to a multiply-add
  double kept = 0;      // until the backward pass
  double working = 0;   // the most that one stage needs beside those
  double encoding = 0;  // before the pass, by an image tokenizer
  // Under a LoRA, as so many values of fp32. No checkpoint has it.
  double base_model = 0;
  // The layers' matrices, which --shard_weights gathers one layer at a time.
  struct Matrices {
    double all = 0;
    double layers = 0;
    double of_a_layer = 0;
    double largest = 0;
  };
  Matrices matrices;

  // A piece of a model that recomputation treats as one.
  struct Stage {
    double parameters = 0;
    double multiply_adds = 0;  // forward
    double input = 0;
    double saved = 0;      // for its backward pass, its input included
    double gradients = 0;  // of its activations, the most at one time
  };

  void add(const Stage& stage, bool recomputes = false) {
    parameters += stage.parameters;
    // The backward pass has two products for each forward one. Recomputing is one more.
    flops += (recomputes ? 4 : 3) * 2 * stage.multiply_adds;
    kept += recomputes ? stage.input : stage.saved;
    working = std::max(working, stage.gradients + (recomputes ? stage.saved : 0));
  }

  // A model that is trained beside this one.
  Footprint& operator+=(const Footprint& other) {
    parameters += other.parameters;
    frozen += other.frozen;
    base_model += other.base_model;
    scratch += other.scratch;
    flops += other.flops;
    kept += other.kept;
    working = std::max(working, other.working);
    encoding = std::max(encoding, other.encoding);
    return *this;
  }
};

// Of the parameters of a model that is built.
inline int64_t count_values(const torch::nn::Module& model) {
  int64_t count = 0;
  for (const Tensor& weight : model.parameters()) {
    count += weight.numel();
  }
  return count;
}

}  // namespace dalle
