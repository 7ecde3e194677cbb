#pragma once

#include <cstdint>
#include <vector>

namespace dalle {

struct CurvePoint {
  int64_t step = 0;
  double value = 0;  // NaN where the run logged null
};

// One metric of one run, by rising step.
using Curve = std::vector<CurvePoint>;

// Splits the steps into `spans` equal spans and keeps of each the lowest point, the highest and the
// first gap, so that every spike still shows. The curve's two ends stay too.
Curve thinned(const Curve& curve, int64_t spans);

}  // namespace dalle
