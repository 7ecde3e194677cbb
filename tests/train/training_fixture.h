#pragma once

#include "support/tiny_run.h"

namespace dalle {

class Training : public TinyRun {
 protected:
  // The second part is given no option but where to stop, so the rest must come from the file.
  template <class Options>
  void expect_resume_is_exact(Options whole, Options bare, TrainResult (*train)(Options),
                              const std::string& kind) {
    declared(whole).assign({{"ga_steps", "2"},
                            {"lr_schedule", "cosine"},
                            {"warmup_steps", "3"},
                            {"weight_decay", "0.1"},
                            {"val_fraction", "0.1"},
                            {"seed", "5"}});
    const std::string run = whole.training.output_dir.filename();
    const std::filesystem::path expected = train(whole).checkpoint;

    Options first_part = whole;
    first_part.training.output_dir = scratch_ / (run + "_parts");
    first_part.training.max_steps = 6;
    first_part.training.num_workers = 0;
    train(first_part);
    declared(bare).assign({{"output_dir", first_part.training.output_dir},
                           {"resume", "true"},
                           {"max_steps", "14"},
                           {"device", "cpu"}});

    EXPECT_TRUE(contents(train(bare).checkpoint) == contents(expected)) << run;
    EXPECT_EQ(series(run + "_parts", kind), series(run, kind));
    // Both parts must have changed the weights.
    const std::vector<double> skipped = series(run, kind, "skipped_steps");
    EXPECT_LT(skipped.at(5), 6);
    EXPECT_LT(skipped.at(13) - skipped.at(5), 8);
  }
};

}  // namespace dalle
