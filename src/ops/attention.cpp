#include "dalle/ops/attention.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>

#include "dalle/runtime/deterministic.h"

namespace dalle {
namespace {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Returns the number of positions.
int check_input(const Tensor& qkv, const AttentionPattern& pattern) {
  TORCH_CHECK(qkv.dim() == 5 && qkv.size(2) == 3 && qkv.numel() > 0,
              "attention: expected qkv of [batch, positions, 3, heads, head_dim], got ",
              qkv.sizes());
  const int64_t limit = pattern.type == AttentionType::kSparse
                            ? pattern.layout.blocks * BlockLayout::kBlockSize
                            : pattern.text_positions + pattern.grid.cells();
  TORCH_CHECK(qkv.size(1) <= limit, "attention: the pattern has ", limit, " positions, got ",
              qkv.size(1));
  return static_cast<int>(qkv.size(1));
}

// Queries, keys and values, each [batch, heads, positions, head_dim].
std::vector<Tensor> split_heads(const Tensor& qkv) {
  return qkv.permute({2, 0, 3, 1, 4}).unbind(0);
}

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
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto call =
        c10::static_intrusive_pointer_cast<KernelCall>(context->saved_data["call"].toCapsule());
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

// Keeps LibTorch's own graph, and runs it in a scope of ours.
struct RepeatableAttention : torch::autograd::Function<RepeatableAttention> {
  static Tensor forward(AutogradContext* context, const Tensor& qkv,
                        const std::function<Tensor(const Tensor&)>* attend) {
    const torch::AutoGradMode with_gradients(true);
    const Tensor input = qkv.detach().requires_grad_();
    const Tensor output = (*attend)(input);
    context->save_for_backward({input, output});
    return output.detach();
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const DeterministicScope deterministic(/*strict=*/true);
    return {torch::autograd::grad({saved[1]}, {saved[0]}, grads)[0], Tensor()};
  }
};

Tensor repeatably(const std::function<Tensor(const Tensor&)>& attend, const Tensor& qkv) {
  return qkv.requires_grad() ? RepeatableAttention::apply(qkv, &attend) : attend(qkv);
}

}  // namespace

Tensor repeatable_libtorch_attention(const Tensor& qkv, AttentionMask& mask) {
  return repeatably([&](const Tensor& input) { return libtorch_attention(input, mask); }, qkv);
}

Tensor dense_attention(const Tensor& qkv, bool causal) {
  return repeatably(
      [causal](const Tensor& input) {
        const std::vector<Tensor> parts = split_heads(input);
        return torch::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, causal)
            .transpose(1, 2);
      },
      qkv);
}

Tensor plain_attention(const Tensor& qkv, AttentionMask& mask) {
  const Tensor& allowed = mask.dense(check_input(qkv, mask.pattern()), qkv.device());
  const std::vector<Tensor> parts = split_heads(qkv);
  const Tensor scores = parts[0].matmul(parts[1].mT()) / std::sqrt(qkv.size(4));
  const Tensor weights =
      scores.masked_fill(~allowed, -std::numeric_limits<double>::infinity()).softmax(-1);
  return weights.matmul(parts[2]).transpose(1, 2);
}

Tensor libtorch_attention(const Tensor& qkv, AttentionMask& mask) {
  const int positions = check_input(qkv, mask.pattern());
  const std::vector<Tensor> parts = split_heads(qkv);
  const bool causal = mask.pattern().type == AttentionType::kFull;
  const auto allowed = causal ? std::nullopt : std::optional(mask.dense(positions, qkv.device()));
  return torch::scaled_dot_product_attention(parts[0], parts[1], parts[2], allowed, 0, causal)
      .transpose(1, 2);
}

AttentionFunction tiled_attention(std::shared_ptr<const AttentionKernel> kernel) {
  return [kernel = std::move(kernel)](const Tensor& qkv, AttentionMask& mask) {
    const int positions = check_input(qkv, mask.pattern());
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

}  // namespace dalle
