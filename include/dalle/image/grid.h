#pragma once

#include <string>
#include <vector>

#include "dalle/image/image.h"

namespace dalle {

// Pictures of one size, row by row, with thin gaps. With 0 `columns` the grid is about square.
Image make_grid(const std::vector<Image>& images, int columns = 0);

// Pictures of one size, and the text to print under them. Only ASCII is drawn; the rest becomes
// '?'.
struct LabelledImages {
  std::string label;
  std::vector<Image> images;
};

// One strip of pictures per entry, `columns` strips to a row. Small pictures are enlarged.
Image make_labelled_grid(const std::vector<LabelledImages>& entries, int columns);

}  // namespace dalle
