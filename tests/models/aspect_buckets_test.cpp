#include "models/aspect_buckets.h"

#include "support/expectations.h"
#include "support/tensors.h"
#include "support/tiny_models.h"
#include "train/evaluation/transformer_score.h"

namespace dalle {
namespace {

using testing::ElementsAre;

struct SizeFlags {
  int64_t height = 8;
  int64_t width = 0;
  std::vector<std::string> ratios;

  void declare(OptionSet& options) {
    options.begin_group("", Lifetime::kFixed);
    declare_image_size(options, height, width);
    declare_aspect_buckets(options, ratios);
  }
};

TEST(ImageSize, IsASideOrAWidthAndAHeight) {
  const auto stored = [](const char* text) {
    return stored_values(options_from<SizeFlags>({{"image_size", text}})).at("image_size");
  };
  EXPECT_EQ(options_from<SizeFlags>({{"image_size", "96x64"}}).width, 96);
  EXPECT_EQ(stored(" 96 X 64"), "96x64");
  EXPECT_EQ(stored("64x64"), "64");
  for (const char* bad : {"", "x", "64x", "x64", "1x64", "64x4097", "8x8x8", "6.5", "96,64"}) {
    expect_refused([&] { stored(bad); }, "as in 96x64");
  }
}

TEST(AspectBuckets, AnyTextIsRefusedOrGivesGridsOfNoMoreCells) {
  RandomStream random(0, "sizes");
  const std::string letters = "1234890:::,xX -.";
  int accepted = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text(random.below(8), ' ');
    std::ranges::generate(text, [&] { return letters[random.below(std::ssize(letters))]; });
    const Grid own{static_cast<int>(random.below(40)) + 1, static_cast<int>(random.below(40)) + 1};
    try {
      const auto flags =
          options_from<SizeFlags>({{trial % 4 == 0 ? "image_size" : "aspect_buckets", text}});
      for (const Grid grid : bucket_grids(own, flags.ratios)) {
        EXPECT_TRUE(grid.cells() > 0 && grid.cells() <= own.cells()) << text;
      }
      accepted += flags.ratios.empty() ? 0 : 1;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("expected"));
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(AspectBuckets, HaveAboutTheirRatiosAndNoneTwice) {
  const std::vector<Grid> grids = bucket_grids({16, 16}, {"3:2", "1:1", "2:3", "16:9", "6:4"});
  EXPECT_THAT(grids, ElementsAre(Grid{16, 16}, Grid{13, 19}, Grid{19, 13}, Grid{12, 21}));
  EXPECT_EQ(largest_bucket_within(grids, {13, 30}), 3);
  EXPECT_EQ(largest_bucket_within(grids, {15, 15}), std::nullopt);
  const std::vector<ImageSize> sizes{{64, 64}, {76, 52}, {52, 76}};
  EXPECT_EQ(nearest_aspect(sizes, {1200, 1000}), 0);
  EXPECT_EQ(nearest_aspect(sizes, {1220, 1000}), 1);
  EXPECT_EQ(nearest_aspect(sizes, {1, 1000}), 2);
}

TEST(AspectBuckets, EachIsTheModelThatItsGridWouldHaveInTrainingAndDecoding) {
  const torch::NoGradGuard no_grad;
  const TokenSpace tokens{.text_tokens = 20, .image_tokens = 12, .grid = {6, 6}};
  OptionValues options{{"rotary_emb", "on"},
                       {"shift_tokens", "on"},
                       {"dim_head", "13"},
                       {"depth", "4"},
                       {"attn_types", "axial_row,axial_col,conv_like,full"}};
  const auto wide = tiny_transformer(
      AttentionType::kFull, {.text_tokens = 20, .image_tokens = 12, .grid = {4, 8}}, options);
  options["aspect_buckets"] = "1:2,2:1";
  const auto model = tiny_transformer(AttentionType::kFull, tokens, options);
  EXPECT_TRUE(close(model->rotary_table(2), wide->rotary_table(), 2e-3));  // of up to 8192

  const auto [text, cells] = tiny_input(*wide, 2);
  const Tensor grid = cells.view({2, 4, 8});
  EXPECT_TRUE(close(model->loss(text, grid).total, wide->loss(text, cells).total, 1e-3));
  EXPECT_TRUE(close(decoded_logits(std::make_shared<InferenceWeights>(*model), text, grid),
                    wide->image_logits(wide->forward(text, cells).slice(1, text.size(1))), 5e-3));
}

}  // namespace
}  // namespace dalle
