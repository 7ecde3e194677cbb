#pragma once

#include "dalle/models/transformer/transformer.h"
#include "dalle/models/vae/image_tokenizer.h"
#include "dalle/text/text_tokenizer.h"

namespace dalle {

// All that it takes to get from a prompt to a picture.
struct Dalle {
  std::shared_ptr<const TextTokenizer> text_tokenizer;
  std::shared_ptr<ImageTokenizer> image_tokenizer;
  std::shared_ptr<Transformer> transformer;

  TokenSpace token_space() const {
    const ImageGeometry geometry = image_tokenizer->geometry();
    return {.text_tokens = text_tokenizer->vocabulary_size(),
            .image_tokens = geometry.codebook_size,
            .grid = geometry.grid};
  }

  void to(torch::Device device) const {
    image_tokenizer->to(device);
    transformer->to(device);
  }
};

}  // namespace dalle
