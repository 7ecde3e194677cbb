#include "prepare_example.h"

#include "dalle/core/files.h"
#include "dalle/core/random.h"
#include "dalle/image/codec.h"
#include "dalle/image/transform.h"

namespace dalle {
namespace {

std::vector<SquareCrop> draw_crops(const LoaderSettings& settings, int64_t item) {
  std::vector<SquareCrop> crops(settings.crops);
  RandomStream random(settings.seed, "crop", item);
  for (size_t index = crops.size() > 1 ? 1 : 0; index < crops.size(); ++index) {
    crops[index] = SquareCrop::draw(settings.min_crop_area, random);
  }
  return crops;
}

std::string picture_bytes(Sample& sample) {
  try {
    return sample.bytes.empty() ? read_file(sample.name, kMaxImageFileBytes)
                                : std::exchange(sample.bytes, {});
  } catch (const InputError& error) {
    throw InputError("the file cannot be read: ", error.what());
  }
}

std::vector<Image> decode_crops(const std::string& bytes, const LoaderSettings& settings,
                                int64_t item) {
  if (settings.image_size == 0) {
    return {with_channels(decode_image(bytes), settings.channels)};
  }
  const std::vector<SquareCrop> crops = draw_crops(settings, item);
  const double least_area = std::ranges::min(crops, {}, &SquareCrop::area).area;
  const auto least_side = static_cast<int>(std::ceil(settings.image_size / std::sqrt(least_area)));
  const Image image = with_channels(decode_image(bytes, least_side), settings.channels);
  std::vector<Image> images;
  images.reserve(crops.size());
  for (const SquareCrop& crop : crops) {
    images.push_back(crop_and_resize(image, crop, settings.image_size));
  }
  return images;
}

std::vector<int64_t> encode_caption(const std::string& caption, const LoaderSettings& settings,
                                    int64_t item) {
  if (settings.bpe_dropout > 0) {
    RandomStream random(settings.seed, "bpe dropout", item);
    std::vector<int64_t> ids =
        dynamic_cast<const DropoutTokenizer&>(*settings.tokenizer)
            .encode_with_dropout(caption, {.rate = settings.bpe_dropout, .random = &random});
    // Smaller pieces must not push the caption's end out.
    if (std::ssize(ids) <= settings.text_length) {
      return ids;
    }
  }
  return settings.tokenizer->encode(caption);
}

}  // namespace

void prepare_example(Example& example, const LoaderSettings& settings) {
  const int64_t item = example.next.item - 1;
  Sample& sample = example.sample;
  if (sample.tokens.empty()) {
    example.crops = decode_crops(picture_bytes(sample), settings, item);
  } else if (settings.cells > 0) {
    const int64_t crop =
        RandomStream(settings.seed, "crop", item).below(std::ssize(sample.tokens) / settings.cells);
    const auto first = sample.tokens.begin() + crop * settings.cells;
    sample.tokens = std::vector(first, first + settings.cells);
  }
  if (!sample.captions.empty()) {
    RandomStream random(settings.seed, "caption", item);
    const std::string& caption = sample.captions[random.below(std::ssize(sample.captions))];
    example.caption = random.uniform() < settings.null_caption_probability ? "" : caption;
  }
  if (settings.tokenizer) {
    example.text = encode_caption(example.caption, settings, item);
    example.text.resize(settings.text_length);
  }
}

}  // namespace dalle
