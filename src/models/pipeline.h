#pragma once

#include "models/image_token_model.h"
#include "models/vae/image_tokenizer.h"
#include "text/text_tokenizer.h"

namespace dalle {

// All that it takes to get from a prompt to a picture, in any model family.
struct Pipeline {
  std::shared_ptr<const TextTokenizer> text_tokenizer;
  std::shared_ptr<ImageTokenizer> image_tokenizer;
  std::shared_ptr<ImageTokenModel> transformer;

  int64_t text_length() const { return transformer->conditioner().text_length(); }
  // By aspect bucket.
  std::vector<ImageSize> image_sizes() const {
    return bucket_sizes(image_tokenizer->geometry(), transformer->grids());
  }

  void to(torch::Device device) const {
    image_tokenizer->to(device);
    transformer->to(device);
  }
};

}  // namespace dalle
