#include "models/vae/openai_vae.h"

#include "models/vae/layers.h"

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

OpenAiVae::OpenAiVae(const OpenAiVaeOptions& options)
    : options_(options),
      grid_(halved_grid({options.image_width, options.image_size}, kGroups - 1)) {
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

ImageGeometry OpenAiVae::geometry() const {
  return {.image_size = static_cast<int>(options_.image_size),
          .channels = 3,
          .grid = grid_,
          .codebook_size = options_.num_tokens,
          .image_width = static_cast<int>(options_.image_width)};
}

Tensor OpenAiVae::run(const Half& half, Tensor x, Direction direction) const {
  const int64_t count = std::ssize(half.blocks);
  for (int64_t index = 0; index < count; ++index) {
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
    x = (block.shortcut.is_empty() ? x : run_convolution(block.shortcut, x))
            .add(residual, 1.0 / static_cast<double>(count * count));
  }
  return run_convolution(half.output, x.relu_());
}

Tensor OpenAiVae::encode_grid(const Tensor& pixels) {
  const Tensor x = within_margin(pixels).contiguous(torch::MemoryFormat::ChannelsLast);
  return run(encoder_, run_convolution(encoder_.input, x), Direction::kDown).argmax(1);
}

Tensor OpenAiVae::decode_grid(const Tensor& tokens) {
  // A 1 x 1 convolution of a one-hot code is a look-up.
  const Tensor codes = torch::embedding(code_vectors(), tokens) + decoder_.input->bias;
  const Tensor means = run(decoder_, codes.permute({0, 3, 1, 2}), Direction::kUp).narrow(1, 0, 3);
  return pixels_of_logits(means);
}

}  // namespace dalle
