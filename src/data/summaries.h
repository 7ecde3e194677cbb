#pragma once

#include <map>

#include "core/random.h"
#include "data/loader.h"
#include "image/grid.h"
#include "image/transform.h"

// What is kept of a data set that is read once, to show it to its owner.
namespace dalle {

// A fair draw from a stream of unknown length, cropped as training would.
class ContactSheet {
 public:
  explicit ContactSheet(double min_crop_area, Fit fit = Fit::kCrop)
      : min_crop_area_(min_crop_area), fit_(fit) {}

  void offer(const Example& example) {
    constexpr int64_t kPictures = 48;
    constexpr int kSide = 128;
    const int64_t place = seen_ < kPictures ? seen_ : random_.below(seen_ + 1);
    ++seen_;
    if (place < kPictures && !example.crops.empty()) {
      entries_.resize(std::max<size_t>(entries_.size(), place + 1));
      const SquareCrop crop = SquareCrop::draw(min_crop_area_, random_);
      entries_[place] = {.label = example.sample.captions.empty()
                                      ? fs::path(example.sample.name).filename().native()
                                      : example.sample.captions[0],
                         .images = {fit_to_size(example.crops[0], fit_, crop, kSide)}};
    }
  }

  const std::vector<LabelledImages>& entries() const { return entries_; }

 private:
  double min_crop_area_;
  Fit fit_;
  RandomStream random_{0, "contact sheet"};
  int64_t seen_ = 0;
  std::vector<LabelledImages> entries_;
};

class CaptionLengths {
 public:
  void add(int64_t length) {
    ++counts_[length];
    ++total_;
  }

  int64_t count() const { return total_; }
  int64_t count_above(int64_t length) const {
    int64_t count = 0;
    for (auto entry = counts_.upper_bound(length); entry != counts_.end(); ++entry) {
      count += entry->second;
    }
    return count;
  }

  // The least length that this share of the captions do not pass.
  int64_t at_share(double share) const {
    int64_t so_far = 0;
    for (const auto& [length, count] : counts_) {
      so_far += count;
      if (static_cast<double>(so_far) >= share * static_cast<double>(total_)) {
        return length;
      }
    }
    return 0;
  }

 private:
  std::map<int64_t, int64_t> counts_;
  int64_t total_ = 0;
};

}  // namespace dalle
