#include "dalle/ops/rotation.h"

#include "autograd.h"
#include "dalle/kernels/cpu/rotary.h"

namespace dalle {

Rotation::Rotation(const Tensor& angles, int64_t head_dim) : turned_(2 * angles.size(1)) {
  const Tensor signed_angles =
      torch::constant_pad_nd(torch::stack({-angles, angles}, -1).flatten(1),
                             {0, head_dim - turned_})
          .view({-1, 1, 1, head_dim});
  cosines_ = signed_angles.cos();
  signed_sines_ = signed_angles.sin();
}

Tensor Rotation::apply(const Tensor& qkv) const {
  TORCH_CHECK(qkv.dim() == 5 && qkv.size(1) == cosines_.size(0) && qkv.size(4) == cosines_.size(3),
              "rotation: expected [batch, ", cosines_.size(0), ", 3, heads, ", cosines_.size(3),
              "], got ", qkv.sizes());
  if (!suits_cpu_kernels(qkv)) {
    return apply_plainly(qkv);
  }
  const RotaryProblem shape{.batch = qkv.size(0),
                            .positions = qkv.size(1),
                            .heads = qkv.size(2) * qkv.size(3),
                            .head_dim = qkv.size(4)};
  return apply_linear_kernel(qkv,
                             [shape, *this](const float* input, float* output, bool backwards) {
                               RotaryProblem problem = shape;
                               problem.cosines = floats_of(cosines_);
                               problem.sines = floats_of(signed_sines_);
                               problem.backwards = backwards;
                               rotate_pairs(problem, input, output);
                             });
}

Tensor Rotation::apply_plainly(const Tensor& qkv) const {
  const std::vector<Tensor> parts = qkv.split_with_sizes({turned_, qkv.size(-1) - turned_}, -1);
  const Tensor swapped = parts[0].unflatten(-1, {-1, 2}).flip(-1).flatten(-2);
  const Tensor turned = (parts[0] * cosines_.narrow(-1, 0, turned_))
                            .addcmul(swapped, signed_sines_.narrow(-1, 0, turned_));
  return torch::cat({turned.to(qkv.scalar_type()), parts[1]}, -1);
}

}  // namespace dalle
