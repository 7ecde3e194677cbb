#pragma once

#include <gtest/gtest.h>

#include "dalle/data/data_set.h"
#include "dalle/data/skip_log.h"
#include "support/scratch.h"

namespace dalle {

class SourceTest : public testing::Test {
 protected:
  // Each sample's, joined by |.
  static std::vector<std::string> captions_of(const std::vector<Sample>& samples) {
    std::vector<std::string> captions;
    captions.reserve(samples.size());
    for (const Sample& sample : samples) {
      captions.push_back(join(sample.captions, "|"));
    }
    return captions;
  }

  static std::vector<Sample> take(SampleReader& reader, size_t most = 100'000) {
    std::vector<Sample> samples;
    for (std::optional<Sample> sample; samples.size() < most && (sample = reader.next());) {
      samples.push_back(*sample);
    }
    return samples;
  }

  static std::vector<std::string> names_of(SampleReader& reader, size_t most = 100'000) {
    std::vector<std::string> names;
    for (const Sample& sample : take(reader, most)) {
      names.push_back(sample.name);
    }
    return names;
  }

  Scratch scratch_;
  SkipLog skips_{{}};
};

}  // namespace dalle
