#pragma once

#include <string>
#include <vector>

namespace dalle {

// A chart's scale, with ticks at round numbers.
struct Axis {
  struct Tick {
    double value = 0;
    std::string label;
  };

  double low = 0;
  double high = 1;
  bool is_logarithmic = false;
  std::vector<Tick> ticks;

  // Each holds the values from `least` to `most`, which are finite and may be equal.
  static Axis linear(double least, double most);
  static Axis logarithmic(double least, double most);  // 0 < least < most
  static Axis of_steps(double least, double most);

  // From 0 at `low` to 1 at `high`.
  double position(double value) const;
};

}  // namespace dalle
