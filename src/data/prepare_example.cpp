#include "core/random.h"
#include "data/file_store.h"
#include "data/loader.h"
#include "data/picture_cache.h"
#include "image/codec.h"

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
    return sample.bytes.empty() ? FileStore::of(sample).read(sample.name, kMaxImageFileBytes)
                                : std::exchange(sample.bytes, {});
  } catch (const InputError& error) {
    throw InputError("the file cannot be read: ", error.what());
  }
}

// Of a picture whose crops of that area are not to be enlarged.
int least_side(const LoaderSettings& settings, double area) {
  int side = std::max(settings.image_size, settings.image_width);
  for (const ImageSize size : settings.aspect_buckets) {
    side = std::max({side, size.width, size.height});
  }
  return settings.fit == Fit::kPad ? side : static_cast<int>(std::ceil(side / std::sqrt(area)));
}

int bucket_of(const Image& image, const LoaderSettings& settings) {
  return nearest_aspect(settings.aspect_buckets, {image.width, image.height});
}

std::vector<Image> decode_crops(Sample& sample, const std::string& bytes,
                                const LoaderSettings& settings, int64_t item) {
  std::vector<Image> images;
  if (settings.image_size == 0) {
    images.push_back(with_channels(decode_image(bytes), settings.channels));
    return images;
  }
  const std::vector<SquareCrop> crops = draw_crops(settings, item);
  const double least_area = std::ranges::min(crops, {}, &SquareCrop::area).area;
  const Image image =
      with_channels(decode_image(bytes, least_side(settings, least_area)), settings.channels);
  sample.bucket = bucket_of(image, settings);
  images.reserve(crops.size());
  for (const SquareCrop& crop : crops) {
    images.push_back(fit_to_size(image, settings.fit, crop, settings.size_of(sample.bucket)));
  }
  return images;
}

// What every crop can be cut from. At twice the side that they need, the second resizing adds
// little blur.
Image decode_for_cache(const std::string& bytes, const LoaderSettings& settings) {
  const int needed = least_side(settings, settings.min_crop_area);
  Image image = with_channels(decode_image(bytes, needed), settings.channels);
  if (settings.min_crop_area >= 1) {
    return fit_to_size(image, settings.fit, {}, settings.size_of(bucket_of(image, settings)));
  }
  const auto [shorter, longer] = std::minmax(image.width, image.height);
  const double scale = 2.0 * needed / (settings.fit == Fit::kPad ? longer : shorter);
  if (scale >= 1) {
    image.bytes.shrink_to_fit();
    return image;
  }
  return resize(image, std::max(1, static_cast<int>(std::lround(image.width * scale))),
                std::max(1, static_cast<int>(std::lround(image.height * scale))));
}

// The same pixels, whether the picture was in the cache or not.
Image cached_crop(Sample& sample, const LoaderSettings& settings, int64_t item) {
  const uint64_t key =
      derive_seed(derive_seed(derive_seed(0, sample.name), sample.bytes),
                  concat(settings.size().text(), " ", settings.aspect_buckets.size(), " ",
                         settings.min_crop_area),
                  2 * settings.channels + static_cast<int>(settings.fit));
  std::shared_ptr<const Image> picture = settings.picture_cache->find(key);
  if (!picture) {
    picture = std::make_shared<Image>(decode_for_cache(picture_bytes(sample), settings));
    settings.picture_cache->offer(key, picture);
  }
  std::string().swap(sample.bytes);
  sample.bucket = bucket_of(*picture, settings);
  return fit_to_size(*picture, settings.fit, draw_crops(settings, item)[0],
                     settings.size_of(sample.bucket));
}

std::string drop_words(const std::string& caption, const LoaderSettings& settings, int64_t item) {
  RandomStream random(settings.seed, "word dropout", item);
  const std::vector<std::string> words = split(caption, " \t");
  std::vector<std::string> kept;
  for (const std::string& word : words) {
    if (random.uniform() >= settings.word_dropout) {
      kept.push_back(word);
    }
  }
  // Dropping a whole caption is --null_cond_prob's job.
  return kept.empty() || kept.size() == words.size() ? caption : join(kept, " ");
}

std::string draw_caption(const Sample& sample, const LoaderSettings& settings, int64_t item) {
  RandomStream random(settings.seed, "caption", item);
  std::string caption = sample.captions[random.below(std::ssize(sample.captions))];
  if (random.uniform() < settings.null_caption_probability) {
    return "";
  }
  if (settings.word_dropout > 0) {
    caption = drop_words(caption, settings, item);
  }
  if (const auto& templates = settings.caption_templates; !templates.empty() && !caption.empty()) {
    std::string phrase = templates[random.below(std::ssize(templates))];
    return phrase.replace(phrase.find("{}"), 2, caption);
  }
  return caption;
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
  if (sample.tokens.empty() && settings.picture_cache && settings.crops == 1 &&
      settings.image_size > 0) {
    example.crops.push_back(cached_crop(sample, settings, item));
  } else if (sample.tokens.empty()) {
    const std::string bytes = picture_bytes(sample);
    example.file_hash = settings.hashes_files ? derive_seed(0, bytes) : 0;
    example.crops = decode_crops(sample, bytes, settings, item);
  } else if (settings.cells > 0) {
    const int64_t cells = settings.cells_of(sample.bucket);
    const int64_t crop =
        RandomStream(settings.seed, "crop", item).below(std::ssize(sample.tokens) / cells);
    const auto first = sample.tokens.begin() + crop * cells;
    sample.tokens = std::vector(first, first + cells);
  }
  if (settings.random_flip && RandomStream(settings.seed, "flip", item).below(2) == 1) {
    std::ranges::transform(example.crops, example.crops.begin(), mirrored);
  }
  if (!sample.captions.empty()) {
    example.caption = draw_caption(sample, settings, item);
  }
  if (settings.tokenizer) {
    example.text = encode_caption(example.caption, settings, item);
    example.text.resize(settings.text_length);
  }
}

}  // namespace dalle
