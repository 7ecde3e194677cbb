#include "dalle/runtime/noise.h"

#include "dalle/kernels/cpu/gumbel.h"

namespace dalle {
namespace {

uint64_t sample_seed(const NoiseKey& key, int64_t row) {
  return random_word(key.seed, key.first_sample + row);
}

void fill_on_cpu(const NoiseKey& key, const torch::Tensor& noise) {
  const int64_t width = noise.numel() / noise.size(0);
  auto* data = noise.data_ptr<float>();
  parallel_ranges(noise.size(0), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const uint64_t seed = sample_seed(key, row);
      for (int64_t index = 0; index < width; ++index) {
        data[row * width + index] = uniform_draw(seed, index);
      }
    }
  });
}

void fill_on_gpu(const NoiseKey& key, const torch::Tensor& noise) {
  at::Generator generator = at::globalContext().defaultGenerator(noise.device()).clone();
  for (int64_t row = 0; row < noise.size(0); ++row) {
    generator.set_current_seed(sample_seed(key, row));  // also rewinds it
    noise[row].uniform_(0, 1, generator);
  }
  noise.clamp_(kUniformStep / 2, 1 - kUniformStep / 2);
}

}  // namespace

torch::Tensor uniform_noise(const NoiseKey& key, at::IntArrayRef shape, torch::Device device) {
  torch::Tensor noise = torch::empty(shape, torch::dtype(torch::kFloat).device(device));
  if (device.is_cpu()) {
    fill_on_cpu(key, noise);
  } else {
    fill_on_gpu(key, noise);
  }
  return noise;
}

torch::Tensor gumbel_noise(const NoiseKey& key, at::IntArrayRef shape, torch::Device device) {
  return uniform_noise(key, shape, device).log_().neg_().log_().neg_();
}

}  // namespace dalle
