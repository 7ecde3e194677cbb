#include "core/image_size.h"

#include <algorithm>
#include <cmath>

#include "core/options.h"

namespace dalle {
namespace {

constexpr int64_t kMaxSide = 4096;

ImageSize parse_size(const std::string& text, int64_t least) {
  const size_t cross = text.find_first_of("xX");
  try {
    const int64_t width = parse_whole_number(text.substr(0, cross), {least, kMaxSide});
    return {width, cross == std::string::npos
                       ? width
                       : parse_whole_number(text.substr(cross + 1), {least, kMaxSide})};
  } catch (const InputError&) {
    throw InputError("expected a whole number from ", least, " to ", kMaxSide,
                     ", or a width and a height as in 96x64, got '", text, "'");
  }
}

template <class Height>
void declare(OptionSet& options, Height& height, int64_t& width, int64_t least,
             const std::string& help) {
  const auto parse = [&height, &width, least](const std::string& text) {
    const ImageSize size = parse_size(text, least);
    height = size.height;
    width = size.is_square() ? 0 : size.width;
  };
  const auto text = [&height, &width] {
    const std::optional<int64_t> given = height;
    return given ? concat(width == 0 || width == *given ? "" : concat(width, "x"), *given) : "";
  };
  options.add({.name = "image_size",
               .help = concat(help, ": a side, or WIDTHxHEIGHT [", least, " to ", kMaxSide, "]"),
               .placeholder = "SIZE",
               .parse = parse,
               .text = text});
}

}  // namespace

int64_t ImageSize::mean_side() const {
  return std::llround(std::sqrt(pixels()));
}

std::string ImageSize::text() const {
  return is_square() ? concat(height) : concat(width, "x", height);
}

std::string ImageSize::description() const {
  return concat(width, " x ", height);
}

int nearest_aspect(std::span<const ImageSize> sizes, ImageSize picture) {
  const auto stretch = [&](ImageSize size) {
    const double ratio = (1.0 * size.width * picture.height) / (1.0 * size.height * picture.width);
    return std::max(ratio, 1 / ratio);
  };
  return static_cast<int>(std::ranges::min_element(sizes, {}, stretch) - sizes.begin());
}

void declare_image_size(OptionSet& options, int64_t& height, int64_t& width, int64_t least) {
  declare(options, height, width, least, "Picture size in pixels");
}

void declare_image_size(OptionSet& options, std::optional<int64_t>& height, int64_t& width,
                        const std::string& help) {
  declare(options, height, width, /*least=*/2, help);
}

}  // namespace dalle
