#include "dalle/models/vae/quantiser.h"

#include "dalle/ops/linear.h"
#include "dalle/runtime/autocast.h"
#include "dalle/runtime/transfer.h"
#include "layers.h"
#include "relaxed_draw.h"

namespace dalle {
namespace {

using torch::Tensor;

// The value of `value`, with the gradient going to `source`.
Tensor straight_through(const Tensor& value, const Tensor& source) {
  return (source - source.detach()) + value.detach();
}

Tensor add_codebook(const QuantiserOptions& options, torch::nn::Module& owner) {
  return owner.register_parameter("codebook", torch::randn({options.num_tokens, options.emb_dim}));
}

// VQ-VAE (van den Oord et al. 2017). Normalised codes are from ViT-VQGAN (Yu et al. 2021).
class NearestQuantiser final : public Quantiser {
 public:
  NearestQuantiser(const QuantiserOptions& options, torch::nn::Module& owner)
      : normalises_(options.normalise_codes), codebook_(add_codebook(options, owner)) {
    codebook_.detach().div_(options.num_tokens);  // among the features, wherever they start
  }

  int64_t feature_width() const override { return codebook_.size(1); }
  int64_t code_width() const override { return codebook_.size(1); }
  Tensor nearest_codebook() const override { return codebook_; }

  Tensor tokens_of(const Tensor& features) const override {
    const AutocastScope fp32(features.device(), torch::kFloat);
    const Tensor rows = normalised(codebook_.detach());
    // The squared distance, less the part that is the same for every row.
    return fast_linear(normalised(features.detach()), -2 * rows, rows.square().sum(1)).argmin(-1);
  }

  Tensor codes_of(const Tensor& tokens) const override {
    return normalised(torch::embedding(codebook_, tokens));
  }

  Quantised quantise(const Tensor& features, const TrainingDraw& draw) const override {
    const Tensor tokens = tokens_of(features);
    const Tensor codes = codes_of(tokens);
    const Tensor own = normalised(features);
    const Tensor commitment = torch::mse_loss(own, codes.detach());
    Tensor loss = draw.options.quant_beta * commitment;
    if (codebook_.requires_grad()) {
      loss = loss + torch::mse_loss(codes, own.detach());
    }
    return {.codes = straight_through(codes, own),
            .loss = draw.options.codebook_weight * loss,
            .distance = commitment,
            .assignments = {.features = own.detach().flatten(0, -2), .tokens = tokens.flatten()}};
  }

 private:
  Tensor normalised(const Tensor& x) const {
    return normalises_ ? x * (x.square().sum(-1, /*keepdim=*/true) + 1e-12).rsqrt() : x;
  }

  bool normalises_;
  Tensor codebook_;
};

class LogitQuantiser final : public Quantiser {
 public:
  LogitQuantiser(const QuantiserOptions& options, torch::nn::Module& owner)
      : codebook_(add_codebook(options, owner)) {
    if (options.kind == QuantiserKind::kProjectedLogits) {
      to_logits_ = owner.register_module("to_logits",
                                         same_size_conv(options.emb_dim, options.num_tokens, 1));
    }
  }

  int64_t feature_width() const override { return codebook_.size(to_logits_.is_empty() ? 0 : 1); }
  int64_t code_width() const override { return codebook_.size(1); }
  Tensor tokens_of(const Tensor& features) const override { return logits(features).argmax(-1); }
  Tensor codes_of(const Tensor& tokens) const override {
    return torch::embedding(codebook_, tokens);
  }

  Quantised quantise(const Tensor& features, const TrainingDraw& draw) const override {
    const Tensor scores = logits(features);
    Quantised result{
        .codes = fast_linear(relaxed_draw(scores, draw.temperature, draw.options, draw.noise),
                             codebook_.t(), {})};
    if (draw.options.kl_loss_weight > 0) {
      const Tensor kl = kl_from_uniform(scores);
      result.loss = draw.options.kl_loss_weight * kl.sum();
      result.kl = kl.mean();
    }
    return result;
  }

 private:
  Tensor logits(const Tensor& features) const {
    return to_logits_.is_empty()
               ? features
               : torch::linear(features, to_logits_->weight.flatten(1), to_logits_->bias)
                     .to(torch::kFloat);
  }

  Tensor codebook_;
  torch::nn::Conv2d to_logits_{nullptr};
};

// Each feature is squashed into (-1, 1), which is cut into equal parts. A token is the parts'
// numbers as digits, and a code their centres.
class ScalarQuantiser final : public Quantiser {
 public:
  explicit ScalarQuantiser(const QuantiserOptions& options) {
    double product = 1;
    std::vector<int64_t> places;
    for (const int64_t levels : options.fsq_levels) {
      places.push_back(static_cast<int64_t>(std::min(product, 1e9)));
      product *= static_cast<double>(levels);
    }
    if (product != static_cast<double>(options.num_tokens)) {
      throw InputError("--fsq_levels multiply to ", product, ", but --num_tokens is ",
                       options.num_tokens, ". Give only one of the two.");
    }
    digits_ = torch::stack({torch::tensor(options.fsq_levels), torch::tensor(places)});
  }

  int64_t feature_width() const override { return digits_.size(1); }
  int64_t code_width() const override { return digits_.size(1); }

  Tensor tokens_of(const Tensor& features) const override {
    const Tensor digits = to_device(digits_, features.device());
    const Tensor parts = ((features.detach().tanh() + 1) / 2 * digits[0]).to(torch::kLong);
    return (parts.clamp_min(0).minimum(digits[0] - 1) * digits[1]).sum(-1);
  }

  Tensor codes_of(const Tensor& tokens) const override {
    const Tensor digits = to_device(digits_, tokens.device());
    return (2 * (tokens.unsqueeze(-1).div(digits[1], "trunc") % digits[0]) + 1) / digits[0] - 1;
  }

  Quantised quantise(const Tensor& features, const TrainingDraw& /*draw*/) const override {
    // Far out, tanh has no gradient, and a feature that one bad step threw there would stay there.
    constexpr double kReach = 2;
    constexpr double kPull = 0.01;
    return {.codes = straight_through(codes_of(tokens_of(features)), features.tanh()),
            .loss = kPull * (features.abs() - kReach).relu().square().mean()};
  }

 private:
  Tensor digits_;  // [levels or place value, features]
};

}  // namespace

std::vector<int64_t> fsq_levels_for(int64_t num_tokens) {
  constexpr int64_t kUsualLevels = 8;
  std::vector<int64_t> levels;
  for (int64_t reach = 1; reach < num_tokens; reach *= kUsualLevels) {
    levels.push_back(1);
  }
  std::vector<int64_t> primes;
  for (int64_t prime = 2, rest = num_tokens; rest > 1; ++prime) {
    for (; rest % prime == 0; rest /= prime) {
      primes.insert(primes.begin(), prime);
    }
  }
  for (const int64_t prime : primes) {
    *std::ranges::min_element(levels) *= prime;
  }
  std::erase(levels, 1);
  std::ranges::sort(levels, std::greater());
  return levels;
}

std::unique_ptr<Quantiser> make_quantiser(const QuantiserOptions& options,
                                          torch::nn::Module& owner) {
  if (options.kind == QuantiserKind::kNearest) {
    return std::make_unique<NearestQuantiser>(options, owner);
  }
  if (options.kind == QuantiserKind::kScalar) {
    return std::make_unique<ScalarQuantiser>(options);
  }
  return std::make_unique<LogitQuantiser>(options, owner);
}

}  // namespace dalle
