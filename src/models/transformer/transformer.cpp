#include "models/transformer/transformer.h"

#include <torch/utils.h>

#include "models/encoders/t5.h"
#include "models/lora.h"
#include "models/transformer/decoder.h"
#include "models/transformer/rotary.h"
#include "ops/recomputation.h"
#include "ops/reversible.h"

namespace dalle {
namespace {

namespace nn = torch::nn;

BlockLayout checked(BlockLayout layout, const TransformerOptions& options, int positions) {
  const int covered = layout.blocks * BlockLayout::kBlockSize;
  if (options.has_layers_of(AttentionType::kSparse) && covered < positions) {
    throw InputError("the sparse layout covers ", covered, " of ", positions, " positions");
  }
  return layout;
}

template <class Part>
std::optional<Part> made_if(bool is_wanted, const TransformerOptions& options,
                            const TokenSpace& tokens, nn::Module& owner) {
  return is_wanted ? std::make_optional<Part>(options, tokens, owner) : std::nullopt;
}

// Each picture has a rate of its own, from 0 to `most`, so the model also meets clean ones.
Tensor with_noise(const Tensor& tokens, double most, int64_t codes, const NoiseKey& noise) {
  const auto draw = [&](const char* purpose, at::IntArrayRef shape) {
    return uniform_noise(noise.fork(purpose), shape, tokens.device());
  };
  const Tensor rates = draw("token noise rate", {tokens.size(0), 1}) * most;
  const Tensor random = (draw("noise tokens", tokens.sizes()) * codes).to(torch::kLong);
  return torch::where(draw("noisy cells", tokens.sizes()) < rates, random, tokens);
}

}  // namespace

int count_positions(const TransformerOptions& options, const TokenSpace& tokens) {
  const int64_t positions = options.text_seq_len + tokens.grid.cells();
  if (positions > Transformer::kMaxPositions) {
    throw InputError(options.text_seq_len, " text and ", tokens.grid.cells(),
                     " image tokens exceed the limit of ", Transformer::kMaxPositions,
                     " positions. Train the VAE with more --num_layers.");
  }
  return static_cast<int>(positions);
}

// The order of the parts decides their random weights, and their places in an optimizer's state.
Transformer::Transformer(const TransformerOptions& options, const TokenSpace& tokens,
                         BlockLayout layout)
    : options_(options),
      tokens_(tokens),
      grids_(bucket_grids(tokens.grid, options.aspect_buckets)),
      layout_(checked(std::move(layout), options, count_positions(options, tokens))),
      text_embedding_(made_if<TextEmbedding>(!options.text_encoder, options_, tokens, *this)),
      encoded_text_(made_if<EncodedText>(options.text_encoder != nullptr, options_, tokens, *this)),
      image_embedding_(options_, tokens, *this) {
  if (options.skip_padding && options.key_padding_mask) {
    register_buffer("key_padding_mask", torch::ones({1}));  // tells a checkpoint's reader
  } else if (options.skip_padding && options.dim_head < 2) {
    throw InputError(
        "--skip_padding takes one channel of each head, so --dim_head must be above 1");
  }
  if (!options.aspect_buckets.empty() && !options.rotary_emb) {
    throw InputError("--aspect_buckets needs a model that has --rotary_emb from its start");
  }
  whole();  // checks the patterns' settings

  if (options.rotary_emb) {
    rotary_angles_ = register_buffer(
        "rotary_angles", rotary_angles(options.text_seq_len + 1, tokens.grid, options.dim_head));
  } else {
    if (text_embedding_) {
      text_embedding_->learn_positions(*this);
    }
    image_embedding_.learn_positions(*this);
  }
  const auto layers = register_module("layers", std::make_shared<nn::Module>());
  for (int64_t layer = 0; layer < options.depth; ++layer) {
    blocks_.push_back(
        layers->register_module(std::to_string(layer), std::make_shared<Block>(options, blocks_)));
    if (options.take_matrix) {
      std::ranges::for_each(blocks_.back()->matrices(), options.take_matrix);
    }
  }
  final_norm_ = register_module("final_norm", std::make_shared<Norm>(options.dim));
  add_heads();
  if (options.pooled_text) {
    text_pool_ = register_module("text_pool", nn::Linear(options.dim, options.dim));
    text_pool_->weight.detach().zero_();
  }
}

void Transformer::add_heads() {
  const auto add_head = [&](const char* name, int64_t classes, auto& embedding) {
    nn::Linear head(register_module(name, nn::Linear(options_.dim, classes)));
    if (options_.share_input_output_emb) {
      embedding.tie_to(head->weight);
    } else if (options_.zero_init) {
      head->weight.detach().zero_();
    }
    return head;
  };
  if (text_embedding_) {
    text_head_ =
        add_head("text_head", tokens_.text_tokens + options_.text_seq_len, *text_embedding_);
  }
  image_head_ = add_head("image_head", tokens_.image_tokens, image_embedding_);
}

const Conditioner& Transformer::conditioner() const {
  if (text_embedding_) {
    return *text_embedding_;
  }
  return encoded_text_.value();
}

void Transformer::to(torch::Device device, bool non_blocking) {
  ImageTokenModel::to(device, non_blocking);
  if (options_.text_encoder) {
    options_.text_encoder->to(device, non_blocking);
  }
}

Tensor Transformer::run_sequence(WholeSequence& positions, const Tensor& text,
                                 const Tensor& image_tokens, const std::optional<NoiseKey>& noise) {
  const int64_t cells = grids_[positions.bucket()].cells();
  TORCH_CHECK(image_tokens.dim() == 2 && image_tokens.size(1) == cells,
              "transformer: expected image tokens of [batch, ", cells, "], got ",
              image_tokens.sizes());
  const auto [prefix, padding] = conditioner().prefix(text);
  Tensor inputs = image_tokens.narrow(1, 0, cells - 1);
  if (noise && options_.token_noise > 0) {
    inputs = with_noise(inputs, options_.token_noise, tokens_.image_tokens, *noise);
  }
  Tensor image = embed_image(inputs);
  if (options_.pooled_text) {
    image = image + pool_text(text, prefix).unsqueeze(1);
  }
  const Tensor x = torch::cat({positions.trimmed(prefix, 1), image}, 1);
  return run_layers(x, positions, noise,
                    padding.defined() ? positions.trimmed(padding, 1) : padding);
}

Tensor Transformer::pool_text(const Tensor& text, const Tensor& prefix) const {
  // Or a few steps would let it drown the tokens' own embeddings.
  constexpr double kScale = 0.1;
  const Tensor is_word = torch::constant_pad_nd(text != 0, {1, 0}, 1);  // with the start token
  const Tensor sum = (prefix * is_word.unsqueeze(2)).sum(1);
  return kScale *
         fast_linear(torch::layer_norm(sum, {options_.dim}), text_pool_->weight, text_pool_->bias);
}

Tensor Transformer::run_layers(Tensor x, SequenceContext& context,
                               const std::optional<NoiseKey>& noise, const Tensor& hidden) {
  Pass pass{.context = &context, .noise = noise, .grid = grids_[context.bucket()]};
  if (options_.skip_padding && !context.decodes()) {
    pass.hidden_text = hidden;
    if (!options_.key_padding_mask) {
      pass.padding.emplace(hidden, x, options_.dim_head);
    } else if (hidden.defined()) {
      pass.key_padding.emplace(hidden);
    }
  }
  if (options_.rotary_emb && !context.decodes()) {
    pass.rotation.emplace(context.at_positions(rotary_table(context.bucket()), x.size(1)),
                          options_.dim_head);
  }
  if (!options_.stable_softmax) {
    return run_blocks(x, pass).normed;
  }
  // Two remedies for fp16 from CogView (Ding et al. 2021), as DALLE-pytorch has them.
  constexpr double kEmbeddingGradientShare = 0.1;
  x = run_blocks(x.detach() + (x - x.detach()) * kEmbeddingGradientShare, pass).stream;
  return final_norm_->forward(x / x.detach().amax(-1, /*keepdim=*/true));
}

NormedStream Transformer::run_blocks(const Tensor& x, const Pass& pass) const {
  if (options_.reversible || (recomputes() && torch::GradMode::is_enabled())) {
    return run_recomputing(x, pass);
  }
  ResidualStream stream{.values = x};
  for (const auto& block : blocks_) {
    block->forward(stream, pass);
  }
  const Tensor normed = final_norm_->add_and_forward(stream);
  return {.stream = stream.values, .normed = normed};
}

// The two ways to save memory, in which the backward pass runs each half of a block again.
NormedStream Transformer::run_recomputing(Tensor x, const Pass& pass) const {
  std::vector<ResidualBranch> stack;
  for (const auto& block : blocks_) {
    for (const auto& half : block->halves()) {
      const auto add = [half, pass](const Tensor& input) {
        return input.addcmul(half->branch(input, pass), half->scale());
      };
      const auto scaled = [half, pass](const Tensor& input) {
        return half->branch(input, pass) * half->scale();
      };
      if (options_.reversible) {
        stack.push_back({scaled, torch::GradMode::is_enabled() ? trained_weights(*half)
                                                               : std::vector<Tensor>{}});
      } else {
        x = recomputed_if(/*recomputes=*/true, add, x);
      }
    }
  }
  x = options_.reversible ? reversible_stack(x, std::move(stack)) : x;
  return {.stream = x, .normed = final_norm_->forward(x)};
}

std::vector<Tensor> Transformer::trained_weights(const Residual& half) const {
  if (!lora()) {
    std::vector<Tensor> weights = half.weights();
    std::erase_if(weights, [this](const Tensor& weight) { return is_sharded(weight); });
    return weights;
  }
  std::vector<Tensor> weights;
  for (const nn::Linear& layer : half.sublayer()->projections()) {
    std::ranges::move(lora()->weights_for(layer->weight), std::back_inserter(weights));
  }
  return weights;
}

Footprint Transformer::footprint() const {
  return footprint_of(options_, tokens_, recomputes());
}

ImageTokenModel::Sizes Transformer::sizes() const {
  return {.head_dim = options_.dim_head,
          .cache_width = 2 * options_.depth * options_.heads * options_.dim_head,
          .logits = tokens_.text_tokens + options_.text_seq_len + tokens_.image_tokens};
}

std::vector<std::vector<Tensor>> Transformer::layer_matrices() const {
  std::vector<std::vector<Tensor>> layers(blocks_.size());
  std::ranges::transform(blocks_, layers.begin(), &Block::matrices);
  return layers;
}

std::vector<nn::Linear> Transformer::decoding_projections() const {
  std::vector<nn::Linear> layers;
  for (const auto& block : blocks_) {
    for (const auto& half : block->halves()) {
      std::ranges::copy(half->sublayer()->projections(), std::back_inserter(layers));
    }
  }
  layers.push_back(image_head_);
  return layers;
}

std::unique_ptr<TokenDecoder> Transformer::decoder(std::shared_ptr<const InferenceWeights> weights,
                                                   TokenDecoder::Capacity capacity) {
  return std::make_unique<TransformerDecoder>(std::move(weights), capacity);
}

Tensor Transformer::next_text_logits(const Tensor& text, int64_t length) {
  if (!text_embedding_) {
    throw InputError("a model with a text encoder cannot write captions, so leave out --gentxt");
  }
  return text_logits(run_layers(embed_text(text).narrow(1, 0, length + 1), whole()).slice(1, -1));
}

void Transformer::set_rotary_angles(const Tensor& angles) {
  if (!options_.rotary_emb || angles.dim() != 2 || angles.size(0) != rotary_angles_.size(0) ||
      angles.size(1) < 1 || 2 * angles.size(1) > options_.dim_head) {
    throw InputError("a table of ", angles.sizes(), " rotary angles does not fit the model");
  }
  rotary_angles_.set_data(
      angles.to(rotary_angles_.options(), /*non_blocking=*/false, /*copy=*/true));
}

Tensor Transformer::rotary_table(int bucket) const {
  if (bucket == 0) {
    return rotary_angles_;
  }
  const int64_t text = options_.text_seq_len + 1;
  return torch::cat(
      {rotary_angles_.slice(0, 0, text),
       stretch_positions(rotary_angles_.slice(0, text), tokens_.grid, grids_.at(bucket))});
}

WholeSequence& Transformer::sequence(int64_t kept_tokens, int bucket) {
  const std::pair key{kept_tokens, bucket};
  if (!sequences_.contains(key)) {
    sequences_.try_emplace(key, options_,
                           WholeSequence::Shape{.grid = grids_.at(bucket),
                                                .kept_tokens = kept_tokens,
                                                .layout = layout_,
                                                .bucket = bucket},
                           attention_, this);
  }
  return sequences_.at(key);
}

std::shared_ptr<Transformer> make_transformer(const TransformerOptions& options,
                                              const TokenSpace& tokens, uint64_t seed) {
  const int positions = count_positions(options, tokens);
  torch::manual_seed(derive_seed(seed, "transformer weights"));
  return std::make_shared<Transformer>(options, tokens,
                                       options.has_layers_of(AttentionType::kSparse)
                                           ? random_block_layout(positions, seed)
                                           : BlockLayout{});
}

}  // namespace dalle
