#include "models/vae/image_tokenizer.h"

#include <c10/util/ScopeExit.h>
#include <torch/utils.h>

#include "models/vae/discrete_vae.h"
#include "models/vae/openai_vae.h"
#include "models/vae/vqgan.h"
#include "runtime/autocast.h"

namespace dalle {
namespace {

// A network's activations are hundreds of times the size of its pictures, so a large batch goes
// through it in pieces.
template <class Run>
Tensor in_pieces(const Tensor& batch, int64_t pixels, const Run& run) {
  constexpr int64_t kMaxPixelsAtOnce = 1 << 22;
  std::vector<Tensor> pieces = batch.split(std::max<int64_t>(kMaxPixelsAtOnce / pixels, 1));
  std::ranges::transform(pieces, pieces.begin(), run);
  return pieces.size() == 1 ? pieces[0] : torch::cat(pieces);
}

}  // namespace

Tensor ImageTokenizer::encode(const Tensor& pixels) {
  return encode_in(EncodingPrecision::kFloat32, pixels);
}

Tensor ImageTokenizer::encode_in(EncodingPrecision precision, const Tensor& pixels) {
  const int channels = geometry().channels;
  const auto [width, height] = geometry().size();
  TORCH_CHECK(pixels.dim() == 4 && pixels.size(1) == channels && pixels.size(2) == height &&
                  pixels.size(3) == width,
              "encode: expected [batch, ", channels, ", ", height, ", ", width, "], got ",
              pixels.sizes());
  return encode_any_size(pixels, precision).flatten(1);
}

Tensor ImageTokenizer::encode_any_size(const Tensor& pixels, EncodingPrecision precision) {
  const torch::NoGradGuard no_grad;
  const AutocastScope scope(pixels.device(), precision == EncodingPrecision::kBFloat16
                                                 ? torch::kBFloat16
                                                 : torch::kFloat);
  at::Context& context = at::globalContext();
  const auto restore = c10::make_scope_exit([&] {
    if (precision == EncodingPrecision::kTensorFloat32) {
      context.setAllowTF32CuDNN(false);
    }
  });
  if (precision == EncodingPrecision::kTensorFloat32) {
    context.setAllowTF32CuDNN(true);
  }
  return in_pieces(pixels, pixels.size(2) * pixels.size(3),
                   [&](const Tensor& piece) { return encode_grid(piece); });
}

Tensor ImageTokenizer::decode(const Tensor& tokens) {
  const Grid grid = geometry().grid;
  TORCH_CHECK(tokens.dim() == 2 && tokens.size(1) == grid.cells(), "decode: expected [batch, ",
              grid.cells(), "], got ", tokens.sizes());
  return decode_any_size(tokens.unflatten(1, {grid.height, grid.width}));
}

Tensor ImageTokenizer::decode_for_training(const Tensor& tokens) {
  return decode_grid(tokens.unflatten(1, {-1, geometry().grid.width})).to(torch::kFloat);
}

Tensor ImageTokenizer::decode_any_size(const Tensor& tokens) {
  const torch::NoGradGuard no_grad;
  const AutocastScope fp32(tokens.device(), torch::kFloat);
  const int64_t cell = geometry().cell_side();
  return in_pieces(tokens, tokens.size(1) * tokens.size(2) * cell * cell,
                   [&](const Tensor& piece) { return decode_grid(piece).clamp(0, 1); });
}

std::shared_ptr<ImageTokenizer> make_image_tokenizer(const std::string& type,
                                                     const OptionValues& settings) {
  if (type == DiscreteVae::kType) {
    return std::make_shared<DiscreteVae>(options_from<DiscreteVaeOptions>(settings));
  }
  if (type == Vqgan::kType) {
    return std::make_shared<Vqgan>(options_from<VqganOptions>(settings));
  }
  if (type == OpenAiVae::kType) {
    return std::make_shared<OpenAiVae>(options_from<OpenAiVaeOptions>(settings));
  }
  throw InputError("unknown image tokenizer '", type, "'. A newer dalle-cpp may read it.");
}

}  // namespace dalle
