#include "dalle/train/captions.h"

#include "dalle/core/log.h"
#include "dalle/text/byte_bpe.h"

namespace dalle {
namespace {

void report_long_captions(const std::vector<std::string_view>& captions,
                          const TextTokenizer& tokenizer, int64_t limit) {
  const int64_t count = std::ranges::count_if(captions, [&](std::string_view caption) {
    return std::ssize(tokenizer.encode(caption)) > limit;
  });
  if (count > 0) {
    log::warn(concat(count, " of ", captions.size(), " captions are longer than --text_seq_len ",
                     limit, " and will be cut. --truncate_captions silences this."));
  }
}

}  // namespace

void CaptionOptions::declare(OptionSet& options) {
  text_tokenizer.declare(options);
  options.begin_group("Text tokenizer", Lifetime::kFixed);
  options.add("num_text_tokens", num_text_tokens, {ByteBpe::kFirstMergedId, 1 << 20},
              "The largest vocabulary to learn from the captions");
  options.begin_group("Data", Lifetime::kRun);
  options.add("truncate_captions", truncate_captions,
              "Cut long captions without counting them in a warning");
}

std::shared_ptr<const TextTokenizer> read_captions(const DataSet& data,
                                                   const CaptionOptions& options,
                                                   std::shared_ptr<const TextTokenizer> tokenizer,
                                                   int64_t limit) {
  if (tokenizer && options.truncate_captions) {
    return tokenizer;
  }
  const std::vector<std::string> some = data.some_captions();
  const std::vector<std::string_view> captions(some.begin(), some.end());
  if (!tokenizer) {
    tokenizer = std::make_shared<ByteBpe>(learn_byte_bpe(captions, options.num_text_tokens));
    log::info(concat("Learned ", tokenizer->vocabulary_size(), " text tokens from ",
                     captions.size(), " captions"));
  }
  if (!options.truncate_captions) {
    report_long_captions(captions, *tokenizer, limit);
  }
  return tokenizer;
}

}  // namespace dalle
