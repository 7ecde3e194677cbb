#include "dalle/dalle.h"
#include "data/pixels.h"
#include "image/codec.h"
#include "ops/kernel_choice.h"
#include "runtime/memory.h"
#include "sample/generate.h"
#include "sample/sampling_model.h"

namespace dalle {

void Picture::save_png(const fs::path& path) const {
  if (width < 1 || height < 1 || (channels != 3 && channels != 4) ||
      std::ssize(pixels) != int64_t{width} * height * channels) {
    throw InputError(pixels.size(), " bytes are no RGB or RGBA picture of ", width, " x ", height);
  }
  write_png(path, {width, height, channels, pixels});
}

struct Model::Loaded {
  GenerateOptions options;
  SamplingModel model{options.dalle_path, options.text_tokenizer};
  Runtime runtime = start_runtime_and_kernels(options.runtime);
  std::unique_ptr<Generator> generator =
      model.make_generator(runtime, options.attention, options.weights);
};

Model::Model(const fs::path& checkpoint, const Flags& flags) {
  GenerateOptions options{.dalle_path = checkpoint};
  OptionSet known = declared(options.runtime);
  options.text_tokenizer.declare(known);
  declare_attention_option(known, options.attention);
  declare_weights_option(known, options.weights);
  known.assign(flags);
  loaded_ = std::make_shared<Loaded>(Loaded{options});
}

std::vector<Picture> Model::generate(const std::string& prompt,
                                     const SampleOptions& options) const {
  GenerateOptions all = loaded_->options;
  all.num_images = options.num_images;
  all.batch_size = options.batch_size.value_or(all.batch_size);
  all.runtime.seed = options.seed.value_or(all.runtime.seed);
  all.sampling.inherit(loaded_->model.defaults, {});
  all.sampling = {.temperature = options.temperature.value_or(all.sampling.temperature),
                  .top_k = options.top_k.value_or(all.sampling.top_k),
                  .top_p = options.top_p.value_or(all.sampling.top_p),
                  .cond_scale = options.cond_scale.value_or(all.sampling.cond_scale),
                  .cond_ramp = all.sampling.cond_ramp};
  declared(all).validate();
  all.sampling.validate();
  check_prompt(prompt, "the prompt");
  loaded_->model.warn_of(all.sampling);
  loaded_->model.warn_of(prompt);
  Generator& generator = *loaded_->generator;
  const ImageGeometry geometry = generator.model().image_tokenizer->geometry();
  require_memory(static_cast<double>(all.num_images * geometry.size().pixels() * geometry.channels),
                 concat("returning ", all.num_images, " pictures"), "Lower num_images.");

  generator.reserve({.pictures = std::min(all.batch_size, all.num_images),
                     .is_guided = all.sampling.is_guided()});
  const auto request_of = [&](int64_t index) {
    return PictureRequest{.prompt = std::string(trim(prompt)),
                          .sampling = all.sampling,
                          .noise = sampling_noise(all.runtime.seed, index)};
  };
  std::vector<Picture> pictures;
  generator.draw(all.num_images, request_of, [&](const Tensor& pixels) {
    for (Image& image : to_images(pixels)) {
      pictures.push_back({image.width, image.height, image.channels, std::move(image.bytes)});
    }
  });
  return pictures;
}

}  // namespace dalle
