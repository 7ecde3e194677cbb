#include "dalle/sample/caption_completion.h"

#include <torch/utils.h>

#include "dalle/text/unicode.h"

namespace dalle {

std::string complete_caption(const Dalle& model, const std::string& prompt,
                             const SamplingOptions& options, uint64_t seed) {
  const torch::NoGradGuard no_grad;
  Transformer& transformer = *model.transformer;
  const int64_t length = transformer.options().text_seq_len;
  const NoiseKey noise = NoiseKey{.seed = derive_seed(seed, "caption")}.fork(prompt);

  std::vector<int64_t> ids = model.text_tokenizer->encode(prompt);
  const size_t given = ids.size();
  for (int64_t place = std::ssize(ids); place < length; ++place) {
    const torch::Tensor text =
        torch::constant_pad_nd(torch::tensor(ids, torch::kLong), {0, length - place}).unsqueeze(0);
    const torch::Tensor hidden = transformer.run_layers(
        transformer.embed_text(text.to(transformer.device())).narrow(1, 0, place + 1),
        transformer.whole());
    const auto id = draw_token(transformer.text_logits(hidden.slice(1, -1)), transformer, options,
                               noise.fork("place", place))
                        .item<int64_t>();
    if (id == 0 || id >= model.text_tokenizer->vocabulary_size()) {
      break;
    }
    ids.push_back(id);
  }
  return ids.size() == given ? prompt : drop_invalid_utf8(model.text_tokenizer->decode(ids));
}

}  // namespace dalle
