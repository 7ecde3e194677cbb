#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <cmath>

#include "autograd.h"
#include "dalle/kernels/cpu/attention.h"
#include "dalle/ops/attention.h"

namespace dalle {
namespace {

ElementType element_type(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case torch::kFloat:
      return ElementType::kFloat32;
    case torch::kHalf:
      return ElementType::kFloat16;
    case torch::kBFloat16:
      return ElementType::kBFloat16;
    default:
      TORCH_CHECK(false, "attention: expected fp32, fp16 or bf16, got ", tensor.scalar_type());
  }
}

// Kernels load 16 bytes at a time, and a view can start anywhere.
Tensor dense_and_aligned(const Tensor& tensor) {
  const bool usable =
      tensor.is_contiguous() && reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
  return usable ? tensor : tensor.clone(torch::MemoryFormat::Contiguous);
}

// What the backward pass needs besides tensors.
struct KernelCall : torch::CustomClassHolder {
  std::shared_ptr<const AttentionKernel> kernel;
  std::shared_ptr<const DevicePlan> plan;
  float scale = 1;

  AttentionProblem problem(const Tensor& qkv, const Tensor& output,
                           const Tensor& log_sum_exp) const {
    const torch::Device device = qkv.device();
    return {
        .type = element_type(qkv),
        .batch = static_cast<int>(qkv.size(0)),
        .positions = static_cast<int>(qkv.size(1)),
        .heads = static_cast<int>(qkv.size(3)),
        .head_dim = static_cast<int>(qkv.size(4)),
        .scale = scale,
        .order = plan->order,
        .by_query = plan->by_query,
        .by_key = plan->by_key,
        .qkv = qkv.const_data_ptr(),
        .output = output.data_ptr(),
        .log_sum_exp = log_sum_exp.data_ptr<float>(),
        .device = device.index(),
        .stream = device.is_cuda()
                      ? c10::impl::VirtualGuardImpl(device.type()).getStream(device).native_handle()
                      : nullptr};
  }
};

struct TiledAttention : torch::autograd::Function<TiledAttention> {
  static Tensor forward(AutogradContext* context, const Tensor& qkv,
                        const c10::intrusive_ptr<KernelCall>& call) {
    const c10::DeviceGuard guard(qkv.device());
    Tensor output =
        torch::empty({qkv.size(0), qkv.size(1), qkv.size(3), qkv.size(4)}, qkv.options());
    const Tensor log_sum_exp =
        torch::empty({qkv.size(0), qkv.size(3), qkv.size(1)}, qkv.options().dtype(torch::kFloat));
    call->kernel->forward(call->problem(qkv, output, log_sum_exp));
    context->save_for_backward({qkv, output, log_sum_exp});
    keep(context, call);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto call = kept<KernelCall>(context);
    const variable_list saved = context->get_saved_variables();
    const c10::DeviceGuard guard(saved[0].device());
    const Tensor output_grad = dense_and_aligned(grads[0]);
    const Tensor qkv_grad = torch::empty_like(saved[0]);
    const Tensor delta = torch::empty_like(saved[2]);

    AttentionProblem problem = call->problem(saved[0], saved[1], saved[2]);
    problem.output_grad = output_grad.const_data_ptr();
    problem.qkv_grad = qkv_grad.data_ptr();
    problem.delta = delta.data_ptr<float>();
    call->kernel->backward(problem);
    return {qkv_grad, Tensor()};
  }
};

}  // namespace

AttentionFunction tiled_attention(std::shared_ptr<const AttentionKernel> kernel) {
  return [kernel = std::move(kernel)](const Tensor& qkv, AttentionMask& mask) {
    const int positions = checked_positions(qkv, mask.pattern());
    const auto head_dim = static_cast<int>(qkv.size(4));
    const KernelFit fit = kernel->fit(element_type(qkv), head_dim);

    auto call = c10::make_intrusive<KernelCall>();
    call->kernel = kernel;
    call->plan = mask.plan(positions, fit.tiles, qkv.device());
    call->scale = 1 / std::sqrt(static_cast<float>(head_dim));

    // A kernel takes the caller's type or fp32. Channels of zeros change no score.
    Tensor input = fit.type == element_type(qkv) ? qkv : qkv.to(torch::kFloat);
    const bool padded = fit.head_dim != head_dim;
    input = padded ? torch::constant_pad_nd(input, {0, fit.head_dim - head_dim}) : input;
    const Tensor output = TiledAttention::apply(dense_and_aligned(input), call);
    return (padded ? output.narrow(3, 0, head_dim) : output).to(qkv.scalar_type());
  };
}

Tensor default_attention(const Tensor& qkv, AttentionMask& mask) {
  return qkv.is_cpu() ? tiled_attention(cpu_attention_kernel())(qkv, mask)
                      : libtorch_attention(qkv, mask);
}

}  // namespace dalle
