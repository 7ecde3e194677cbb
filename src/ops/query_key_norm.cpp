#include "dalle/ops/query_key_norm.h"

#include "autograd.h"
#include "dalle/kernels/cpu/query_key_norm.h"

namespace dalle {
namespace {

constexpr float kEpsilon = 1e-6F;

Tensor run_kernel(const Tensor& qkv, const float* upstream) {
  Tensor output = torch::empty_like(qkv);
  normalise_queries_and_keys({.positions = qkv.size(0) * qkv.size(1),
                              .heads = qkv.size(3),
                              .head_dim = qkv.size(4),
                              .epsilon = kEpsilon,
                              .qkv = floats_of(qkv),
                              .upstream = upstream},
                             floats_of(output));
  return output;
}

struct QueryKeyNorm : torch::autograd::Function<QueryKeyNorm> {
  static Tensor forward(AutogradContext* context, const Tensor& qkv) {
    context->save_for_backward({qkv});
    return run_kernel(qkv, nullptr);
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    return {run_kernel(context->get_saved_variables()[0], floats_of(upstream[0].contiguous()))};
  }
};

}  // namespace

Tensor query_key_norm(const Tensor& qkv) {
  TORCH_CHECK(qkv.dim() == 5 && qkv.size(2) == 3,
              "query_key_norm: expected [batch, positions, 3, heads, head_dim], got ", qkv.sizes());
  return suits_cpu_kernels(qkv) ? QueryKeyNorm::apply(qkv.contiguous()) : plain_query_key_norm(qkv);
}

Tensor plain_query_key_norm(const Tensor& qkv) {
  const std::vector<Tensor> parts = qkv.split_with_sizes({2, 1}, 2);
  const Tensor normed = torch::rms_norm(parts[0], {qkv.size(4)}, {}, kEpsilon);
  return torch::cat({normed.to(qkv.scalar_type()), parts[1]}, 2);
}

}  // namespace dalle
