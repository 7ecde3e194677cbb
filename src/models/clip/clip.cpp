#include "models/clip/clip.h"

#include "ops/linear.h"
#include "runtime/tensor.h"
#include "text/clip_bpe.h"

namespace dalle {
namespace {

namespace nn = torch::nn;

constexpr double kEmbeddingDeviation = 0.02;

void add_colours(OptionSet& options, const std::string& name, std::array<double, 3>& values,
                 Range<double> range, const std::string& help) {
  // An option for each number gives it its parser and its spelling.
  const auto numbers = std::make_shared<OptionSet>();
  for (size_t index = 0; index < values.size(); ++index) {
    numbers->add(concat(name, index), values[index], range, "");
  }
  const auto parse = [numbers](const std::string& text) {
    const std::vector<std::string> items = split(text, ",");
    if (items.size() != 1 && items.size() != 3) {
      throw InputError("expected one number, or three for red, green and blue, got '", text, "'");
    }
    for (size_t index = 0; index < 3; ++index) {
      numbers->options()[index].parse(items[index % items.size()]);
    }
  };
  const auto text = [numbers] {
    const std::vector<Option>& each = numbers->options();
    return concat(each[0].text(), ",", each[1].text(), ",", each[2].text());
  };
  options.add({.name = name, .help = help, .placeholder = "R,G,B", .parse = parse, .text = text});
}

}  // namespace

Tensor normalised_patches(Tensor pixels, const ClipOptions& options) {
  const int64_t size = options.image_size;
  if (pixels.size(1) == 4) {
    pixels = 1 + (pixels.narrow(1, 0, 3) - 1) * pixels.narrow(1, 3, 1);
  }
  if (pixels.size(2) != size || pixels.size(3) != size) {
    pixels =
        torch::_upsample_bicubic2d_aa(pixels, {size, size}, /*align_corners=*/false).clamp(0, 1);
  }
  std::vector<float> values(options.image_mean.begin(), options.image_mean.end());
  values.insert(values.end(), options.image_std.begin(), options.image_std.end());
  const Tensor colours = to_device(torch::tensor(values).view({2, 3, 1, 1}), pixels.device());
  return torch::pixel_unshuffle((pixels - colours[0]) / colours[1], options.patch_size)
      .flatten(2)
      .mT();
}

void ClipOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  options.add("image_size", image_size, {2, 4096}, "Picture height and width, in pixels");
  options.add("patch_size", patch_size, {1, 256}, "Patch height and width, in pixels");
  options.add("text_seq_len", text_seq_len, {1, 8192},
              "Text tokens per caption; longer ones are truncated");
  options.add("dim_latent", dim_latent, {1, 8192}, "Dimension of the joint embedding space");
  add_colours(options, "image_mean", image_mean, {-10, 10}, "Normalization mean, for [0, 1]");
  add_colours(options, "image_std", image_std, {1e-4, 1e4}, "Normalization std");
  text.declare(options, "text");
  image.declare(options, "visual");
}

int64_t Clip::count_ids(const TextTokenizer& tokenizer) {
  return tokenizer.vocabulary_size() +
         (dynamic_cast<const ClipBpe*>(&tokenizer) != nullptr ? 0 : 2);
}

Clip::Clip(const ClipOptions& options, std::shared_ptr<const TextTokenizer> tokenizer)
    : options_(options), tokenizer_(std::move(tokenizer)) {
  constexpr int64_t kMaxPatchesASide = 128;
  const int64_t patch = options.patch_size;
  const int64_t side = options.image_size / patch;
  if (options.image_size % patch != 0 || side > kMaxPatchesASide) {
    throw InputError("--image_size ", options.image_size, " must be 1 to ", kMaxPatchesASide,
                     " whole patches of --patch_size ", patch);
  }
  const auto add_table = [&](const char* name, at::IntArrayRef shape) {
    return register_parameter(name, torch::randn(shape) * kEmbeddingDeviation);
  };
  token_embedding_ =
      register_module("token_embedding", nn::Embedding(count_ids(*tokenizer_), options.text.dim));
  token_embedding_->weight.detach().mul_(kEmbeddingDeviation);
  text_positions_ = add_table("text_positions", {options.text_seq_len + 2, options.text.dim});
  text_tower_ = register_module(
      "text", std::make_shared<Tower>(options.text, options.dim_latent, /*causal=*/true));

  const int64_t dim = options.image.dim;
  patch_weight_ = add_table("patch_weight", {dim, 3, patch, patch});
  class_token_ = add_table("class_token", {dim});
  patch_positions_ = add_table("patch_positions", {1 + side * side, dim});
  patch_norm_ = register_module("patch_norm", nn::LayerNorm(nn::LayerNormOptions({dim})));
  image_tower_ = register_module(
      "image", std::make_shared<Tower>(options.image, options.dim_latent, /*causal=*/false));
  constexpr double kFirstTemperature = 0.07;
  logit_scale_ = register_parameter("logit_scale", torch::full({}, -std::log(kFirstTemperature)));
}

Tensor Clip::embed_text(const Tensor& text) {
  const int64_t end = token_embedding_->weight.size(0) - 1;
  const Tensor ends = ((text != 0) * torch::arange(1, text.size(1) + 1)).amax(1) + 1;
  const Tensor ids = torch::constant_pad_nd(text, {1, 1}).scatter(1, ends.unsqueeze(1), end);
  ids.select(1, 0).fill_(end - 1);
  // Attention is causal, so what follows the last end token changes nothing.
  const int64_t length = ends.max().item<int64_t>() + 1;
  return text_tower_->forward(token_embedding_(to_device(ids.slice(1, 0, length), device())) +
                                  text_positions_.slice(0, 0, length),
                              to_device(ends, device()));
}

Tensor Clip::embed_pictures(const Tensor& pixels) {
  const Tensor patches =
      fast_linear(normalised_patches(pixels, options_), patch_weight_.flatten(1), {});
  const Tensor x =
      torch::cat({class_token_.expand({pixels.size(0), 1, -1}), patches.to(torch::kFloat)}, 1);
  return image_tower_->forward(
      patch_norm_(x + patch_positions_),
      torch::zeros({pixels.size(0)}, torch::dtype(torch::kLong).device(device())));
}

Tensor Clip::match(const Tensor& text, const Tensor& pixels) {
  return (embed_text(text) * embed_pictures(pixels)).sum(-1);
}

Tensor Clip::logits(const Tensor& text, const Tensor& pixels) {
  return scaled_cosines(embed_text(text), embed_pictures(pixels));
}

Tensor Clip::scaled_cosines(const Tensor& captions, const Tensor& pictures) const {
  constexpr double kLargestScale = 100;
  return captions.mm(pictures.t()).to(torch::kFloat) * logit_scale_.exp().clamp_max(kLargestScale);
}

void Clip::set_recomputation(bool recomputes) {
  text_tower_->set_recomputation(recomputes);
  image_tower_->set_recomputation(recomputes);
}

Footprint footprint_of(const ClipOptions& options, int64_t text_ids, bool recomputes) {
  const auto text = static_cast<double>(options.text_seq_len + 2);
  const auto pixels = static_cast<double>(3 * options.image_size * options.image_size);
  const auto patch = static_cast<double>(3 * options.patch_size * options.patch_size);
  const double patches = 1 + pixels / patch;
  const auto dim = static_cast<double>(options.image.dim);
  const auto dim_latent = static_cast<double>(options.dim_latent);

  Footprint footprint{.parameters = 1 + (static_cast<double>(text_ids) + text) *
                                            static_cast<double>(options.text.dim)};
  footprint.add({.parameters = (patch + patches + 3) * dim,
                 .multiply_adds = pixels * dim,
                 .saved = 2 * pixels + patches * dim});
  footprint += Tower::count(options.text, text, dim_latent, recomputes);
  return footprint += Tower::count(options.image, patches, dim_latent, recomputes);
}

}  // namespace dalle
