#pragma once

#include <functional>

#include "dalle/ops/attention_mask.h"

// Ways to compute the same differentiable function:
//   qkv [batch, positions, 3, heads, head_dim] -> [batch, positions, heads, head_dim]
// with scores scaled by head_dim^-0.5, over the first `positions` positions of the mask.
namespace dalle {

using AttentionFunction = std::function<torch::Tensor(const torch::Tensor& qkv, AttentionMask&)>;

// The positions of `qkv`. Throws unless its shape suits the pattern.
int checked_positions(const torch::Tensor& qkv, const AttentionPattern& pattern);

// The definition, through a whole matrix of scores. The oracle for the others.
torch::Tensor plain_attention(const torch::Tensor& qkv, AttentionMask& mask);

// LibTorch's scaled_dot_product_attention with a dense mask.
torch::Tensor libtorch_attention(const torch::Tensor& qkv, AttentionMask& mask);

// The same, with a backward pass that repeats bit for bit on a GPU.
torch::Tensor repeatable_libtorch_attention(const torch::Tensor& qkv, AttentionMask& mask);

// The same without a pattern: each position sees all the others, or all the earlier ones.
torch::Tensor dense_attention(const torch::Tensor& qkv, bool causal);

// One of our kernels, which must suit the device that the tensors will be on.
AttentionFunction tiled_attention(std::shared_ptr<const AttentionKernel> kernel);

// Where nothing was chosen: our kernel on the CPU, and LibTorch's elsewhere.
torch::Tensor default_attention(const torch::Tensor& qkv, AttentionMask& mask);

}  // namespace dalle
