#include "dalle/models/footprint.h"

namespace dalle {
namespace {

Footprint tower_footprint(const TowerShape& shape, double positions, double dim_latent,
                          bool recomputes) {
  const auto dim = static_cast<double>(shape.dim);
  const auto wide = static_cast<double>(shape.feed_forward_width());
  const double matrices = 4 * dim * dim + 2 * dim * wide;
  Footprint footprint{.parameters = 2 * dim + dim * dim_latent};
  for (int64_t layer = 0; layer < shape.depth; ++layer) {
    footprint.add({.parameters = matrices + 9 * dim + wide,
                   .multiply_adds = positions * (matrices + 2 * positions * dim),
                   .input = positions * dim,
                   .saved = positions * (8 * dim + (shape.exact_gelu ? 2 : 3) * wide),
                   .gradients = positions * (dim + 3 * wide)},
                  recomputes);
  }
  return footprint;
}

}  // namespace

Footprint footprint_of(const ClipOptions& options, int64_t text_ids, bool recomputes) {
  const auto text = static_cast<double>(options.text_seq_len + 2);
  const auto pixels = static_cast<double>(3 * options.image_size * options.image_size);
  const auto patch = static_cast<double>(3 * options.patch_size * options.patch_size);
  const double patches = 1 + pixels / patch;
  const auto dim = static_cast<double>(options.image.dim);
  const auto dim_latent = static_cast<double>(options.dim_latent);

  Footprint footprint{.parameters = 1 + (static_cast<double>(text_ids) + text) *
                                            static_cast<double>(options.text.dim)};
  footprint.add({.parameters = (patch + patches + 3) * dim,
                 .multiply_adds = pixels * dim,
                 .saved = 2 * pixels + patches * dim});
  footprint += tower_footprint(options.text, text, dim_latent, recomputes);
  return footprint += tower_footprint(options.image, patches, dim_latent, recomputes);
}

}  // namespace dalle
