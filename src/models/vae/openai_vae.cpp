#include "models/vae/openai_vae.h"

#include "models/vae/layers.h"
#include "models/vae/relaxed_draw.h"
#include "models/vae/vqgan.h"
#include "ops/linear.h"
#include "ops/recomputation.h"

namespace dalle {
namespace {

constexpr int kConvolutionsPerBlock = 4;

}  // namespace

void OpenAiVaeOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kFixed);
  declare_image_size(options, image_size, image_width, /*least=*/8);
  options.add("num_tokens", num_tokens, {2, 1 << 20}, "Size of the codebook");
  options.add("blocks_per_group", blocks_per_group, {1, 16}, "Blocks at each resolution");
  options.add("encoder_dim", encoder_dim, {4, 1024}, "Encoder channels at full resolution");
  options.add("decoder_dim", decoder_dim, {4, 1024}, "Decoder channels at full resolution");
  options.add("emb_dim", emb_dim, {1, 16384}, "Codebook embedding dimension");
}

ImageGeometry OpenAiVaeOptions::geometry() const {
  return {.image_size = static_cast<int>(image_size),
          .channels = 3,
          .grid = halved_grid({image_width, image_size}, OpenAiVae::kGroups - 1),
          .codebook_size = num_tokens,
          .image_width = static_cast<int>(image_width)};
}

OpenAiVae::OpenAiVae(const OpenAiVaeOptions& options) : options_(options) {
  options.geometry();
  const auto encoder = add_group(*this, "encoder");
  encoder_.input = encoder->register_module("input", same_size_conv(3, options.encoder_dim, 7));
  encoder_.blocks = add_blocks(*encoder, Direction::kDown);
  encoder_.output = encoder->register_module(
      "output", same_size_conv(options.encoder_dim << (kGroups - 1), options.num_tokens, 1));

  const auto decoder = add_group(*this, "decoder");
  decoder_.input =
      decoder->register_module("input", same_size_conv(options.num_tokens, options.emb_dim, 1));
  decoder_.blocks = add_blocks(*decoder, Direction::kUp);
  // A mean and a spread for each colour.
  decoder_.output = decoder->register_module("output", same_size_conv(options.decoder_dim, 6, 1));
}

void OpenAiVae::reset_parameters() {
  for (const Tensor& weight : parameters()) {
    const bool is_bias = weight.dim() == 1;
    is_bias ? weight.detach().zero_()
            : weight.detach().normal_(0, 1 / std::sqrt(weight[0].numel()));
  }
}

std::vector<OpenAiVae::Block> OpenAiVae::add_blocks(torch::nn::Module& parent,
                                                    Direction direction) const {
  const bool down = direction == Direction::kDown;
  const auto list = add_group(parent, "blocks");
  std::vector<Block> blocks(kGroups * options_.blocks_per_group);
  int64_t from = down ? options_.encoder_dim : options_.emb_dim;
  for (int64_t index = 0; index < std::ssize(blocks); ++index) {
    const int64_t group = index / options_.blocks_per_group;
    const int64_t to =
        down ? options_.encoder_dim << group : options_.decoder_dim << (kGroups - 1 - group);
    const auto block = add_group(*list, std::to_string(index));
    if (from != to) {
      blocks[index].shortcut = block->register_module("shortcut", same_size_conv(from, to, 1));
    }
    for (int step = 0; step < kConvolutionsPerBlock; ++step) {
      const bool first = step == 0;
      const bool last = step + 1 == kConvolutionsPerBlock;
      const bool pointwise = down ? last : first;
      blocks[index].convolutions.emplace_back(block->register_module(
          concat("conv_", step + 1),
          same_size_conv(first ? from : to / 4, last ? to : to / 4, pointwise ? 1 : 3)));
    }
    from = to;
  }
  return blocks;
}

Tensor OpenAiVae::run_block(const Half& half, int64_t index, Tensor x, Direction direction) const {
  if (index > 0 && index % options_.blocks_per_group == 0) {
    x = direction == Direction::kDown
            ? torch::max_pool2d(x, 2)
            : torch::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)});
  }
  const Block& block = half.blocks[index];
  Tensor residual = x;
  for (const torch::nn::Conv2d& convolution : block.convolutions) {
    residual = run_convolution(convolution, residual.relu());
  }
  const auto count = static_cast<double>(half.blocks.size());
  return (block.shortcut.is_empty() ? x : run_convolution(block.shortcut, x))
      .add(residual, 1 / (count * count));
}

Tensor OpenAiVae::run(const Half& half, Tensor x, Direction direction, bool recomputes) const {
  for (int64_t index = 0; index < std::ssize(half.blocks); ++index) {
    const auto block = [this, &half, index, direction](const Tensor& input) {
      return run_block(half, index, input, direction);
    };
    x = recomputed_if(recomputes, block, x);
  }
  return run_convolution(half.output, x.relu_());
}

Tensor OpenAiVae::logits(const Tensor& pixels, bool recomputes) const {
  const Tensor x = within_margin(pixels).contiguous(torch::MemoryFormat::ChannelsLast);
  return run(encoder_, run_convolution(encoder_.input, x), Direction::kDown, recomputes);
}

Tensor OpenAiVae::encode_grid(const Tensor& pixels) {
  return logits(pixels).argmax(1);
}

Tensor OpenAiVae::decode_grid(const Tensor& tokens) {
  // A 1 x 1 convolution of a one-hot code is a look-up.
  const Tensor codes = torch::embedding(code_vectors(), tokens) + decoder_.input->bias;
  const Tensor means = run(decoder_, codes.permute({0, 3, 1, 2}), Direction::kUp).narrow(1, 0, 3);
  return pixels_of_logits(means);
}

VaeLoss OpenAiVae::loss(const Tensor& pixels, const VaeLossOptions& options, double temperature,
                        const NoiseKey& noise) {
  const Tensor scores = logits(pixels, options.recomputes).permute({0, 2, 3, 1}).to(torch::kFloat);
  const Tensor codes = fast_linear(relaxed_draw(scores, temperature, options, noise.fork("gumbel")),
                                   decoder_.input->weight.flatten(1), decoder_.input->bias);
  const Tensor output =
      run(decoder_, codes.permute({0, 3, 1, 2}), Direction::kUp, options.recomputes)
          .to(torch::kFloat);
  const Tensor error = logit_laplace_loss(output, pixels);
  VaeLoss loss{
      .total = error, .reconstruction = error, .decoded = pixels_of_logits(output.narrow(1, 0, 3))};
  if (options.kl_loss_weight > 0) {
    const Tensor kl = kl_from_uniform(scores);
    loss.total = error + weighted_kl(kl, options);
    loss.kl = kl.mean();
  }
  return loss;
}

Footprint footprint_of(const OpenAiVaeOptions& options, const VaeLossOptions& loss) {
  LayerCounter counter(options.geometry().size().mean_side(), 3, loss.recomputes);
  const auto count_group = [&](int64_t to, bool down) {
    for (int64_t block = 0; block < options.blocks_per_group; ++block) {
      if (const int64_t from = counter.width(); from != to) {
        counter.convolve(to, 1).reshape(from);
      }
      counter.convolve(to / 4, down ? 3 : 1).convolve(to / 4, 3).convolve(to / 4, 3);
      counter.convolve(to, down ? 1 : 3).end_step();
    }
  };
  counter.convolve(options.encoder_dim, 7).end_stage(false);
  for (int group = 0; group < OpenAiVae::kGroups; ++group) {
    if (group > 0) {
      counter.save(1.5).reshape(counter.width(), 0.5);  // with the places of the maxima
    }
    count_group(options.encoder_dim << group, /*down=*/true);
  }
  counter.convolve(options.num_tokens, 1).end_stage(false);
  count_relaxed_draw(counter, options.emb_dim, loss, /*recomputes=*/false);
  counter.add_parameters(static_cast<double>(options.emb_dim));
  for (int group = 0; group < OpenAiVae::kGroups; ++group) {
    counter.reshape(counter.width(), group > 0 ? 2 : 1);
    count_group(options.decoder_dim << (OpenAiVae::kGroups - 1 - group), /*down=*/false);
  }
  return counter.convolve(6, 1).save(3).total();
}

}  // namespace dalle
