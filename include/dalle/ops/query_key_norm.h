#pragma once

#include <torch/types.h>

// QK-norm: each head's query and key get a root mean square of 1, which bounds the scores.
// [batch, positions, 3, heads, head_dim] in and out.
namespace dalle {

torch::Tensor query_key_norm(const torch::Tensor& qkv);
torch::Tensor plain_query_key_norm(const torch::Tensor& qkv);

}  // namespace dalle
