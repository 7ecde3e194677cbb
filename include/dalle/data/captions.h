#pragma once

#include <torch/types.h>

#include "dalle/text/text_tokenizer.h"

namespace dalle {

// [captions, length] of ids, cut short or padded with 0. An empty caption is all padding.
torch::Tensor encode_captions(const TextTokenizer& tokenizer,
                              const std::vector<std::string>& captions, int64_t length);

}  // namespace dalle
