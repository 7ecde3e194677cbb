#include "dalle/models/transformer/branch.h"

#include "dalle/ops/cpu_kernels.h"
#include "dalle/ops/dropout.h"
#include "dalle/ops/geglu.h"
#include "dalle/ops/query_key_norm.h"

namespace dalle {
namespace {

using torch::Tensor;
namespace nn = torch::nn;

// LayerScale (Touvron et al. 2021) as DALLE-pytorch applies it: deep layers start nearly silent.
double initial_scale(int layer) {
  if (layer < 18) {
    return 0.1;
  }
  return layer < 24 ? 1e-5 : 1e-6;
}

}  // namespace

Branch::Branch(const TransformerOptions& options, int index, const Branch* lender)
    : options_(options), index_(index), borrows_(lender != nullptr) {
  const int64_t dim = options.dim;
  norm_ = register_module("norm", nn::LayerNorm(nn::LayerNormOptions({dim})));
  if (borrows_) {
    input_ = lender->input_;
    output_ = lender->output_;
  } else {
    const int64_t width =
        is_attention() ? options.heads * options.dim_head : options.feed_forward_width();
    const int64_t parts = is_attention() ? 3 : 2;
    input_ = register_module(
        "input", nn::Linear(nn::LinearOptions(dim, parts * width).bias(!is_attention())));
    output_ = register_module("output", nn::Linear(width, dim));
  }
  if (options.sandwich_norm) {
    output_norm_ = register_module("output_norm", nn::LayerNorm(nn::LayerNormOptions({dim})));
  }
  scale_ = register_parameter("scale",
                              torch::full({dim}, options.zero_init ? 1 : initial_scale(layer())));
  if (options.zero_init) {
    // A norm would blow the first small outputs up, so there it is the norm that starts at 0.
    for (const Tensor& weight :
         options.sandwich_norm ? output_norm_->parameters() : output_->parameters()) {
      weight.detach().zero_();
    }
  }
}

Tensor Branch::forward_normed(const Tensor& normed, const Pass& pass) {
  Tensor x = normed;
  if (options_.shift_tokens) {
    x = pass.context->shift(index_, pass.padding ? pass.padding->blank(x) : x);
  }
  x = is_attention() ? attention(x, pass) : feed_forward(x, pass);
  return options_.sandwich_norm ? output_norm_(x.to(scale_.scalar_type())) : x;
}

Tensor Branch::attention(const Tensor& x, const Pass& pass) {
  Tensor qkv = pass.context->project(x, input_->weight, {})
                   .unflatten(-1, {3, options_.heads, options_.dim_head});
  if (options_.qk_norm) {
    qkv = query_key_norm(qkv);
  }
  if (pass.rotation) {
    qkv = pass.rotation->apply(qkv);
  }
  if (pass.padding) {
    qkv = pass.padding->hide_keys(qkv);
  }
  const Tensor output = pass.context->project(pass.context->attend(layer(), qkv).flatten(2),
                                              output_->weight, output_->bias);
  return pass.noise ? seeded_dropout(output, options_.attn_dropout,
                                     pass.noise->fork("attention dropout", layer()))
                    : output;
}

Tensor Branch::feed_forward(const Tensor& x, const Pass& pass) {
  // A GPU's matrix product adds the bias for nothing, where a CPU's makes a pass for it.
  Tensor hidden = suits_cpu_kernels(x)
                      ? fused_geglu(pass.context->project(x, input_->weight, {}), input_->bias)
                      : plain_geglu(pass.context->project(x, input_->weight, input_->bias));
  if (pass.noise) {
    hidden = seeded_dropout(hidden, options_.ff_dropout,
                            pass.noise->fork("feed-forward dropout", layer()));
  }
  return pass.context->project(hidden, output_->weight, output_->bias);
}

std::vector<Tensor> Branch::weights() const {
  std::vector<Tensor> all = parameters();
  if (borrows_) {
    std::ranges::move(input_->parameters(), std::back_inserter(all));
    std::ranges::move(output_->parameters(), std::back_inserter(all));
  }
  return all;
}

}  // namespace dalle
