// Every file in configs/, checked without building a model.

#include "core/config_file.h"
#include "dalle/train/train_vae.h"
#include "support/tiny_run.h"
#include "train/tasks/train_clip.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;

template <class Options>
Options section_of(const fs::path& file, const std::string& section) {
  Options options;
  const std::set<std::string> keys = apply_config_file(file, section, declared(options));
  EXPECT_TRUE(section == "clip" || !keys.empty()) << section;
  if constexpr (requires { options.training; }) {
    options.given = keys;
    options.training.fit_to_data(/*epoch_size=*/1'000'000);
  }
  return options;
}

TokenSpace token_space_of(const fs::path& file) {
  const ImageGeometry geometry = planned_geometry(section_of<TrainVaeOptions>(file, "vae"));
  return {.text_tokens = section_of<TrainDalleOptions>(file, "dalle").captions.num_text_tokens,
          .image_tokens = geometry.codebook_size,
          .grid = geometry.grid};
}

TEST(Presets, EachDescribesModelsOfTheSizeThatItStates) {
  struct Size {
    int cells;
    double least_parameters;
    double most_parameters;
  };
  const std::map<std::string, Size> stated{
      {"shapes", {16, 1e5, 2e6}},       {"fashion", {64, 3e5, 5e6}},
      {"clipart", {256, 1e6, 5e6}},     {"gpu_hour", {256, 2e7, 4e7}},
      {"emoji", {64, 3e5, 5e6}},        {"cpu_64", {256, 1e6, 5e6}},
      {"gpu_256", {256, 1.3e8, 1.5e8}}, {"paper_12b", {1024, 1.2e10, 1.25e10}}};
  size_t seen = 0;
  for (const fs::path& file : fs::directory_iterator(test_data("../../configs"))) {
    SCOPED_TRACE(file);
    if (file.stem() == "finetune") {
      continue;  // its model comes from --init_from
    }
    const Size size = stated.at(file.stem());
    const TokenSpace tokens = token_space_of(file);
    const auto options = section_of<TrainDalleOptions>(file, "dalle");
    EXPECT_EQ(tokens.grid.cells(), size.cells);
    EXPECT_GT(count_parameters(options.model, tokens), size.least_parameters);
    EXPECT_LT(count_parameters(options.model, tokens), size.most_parameters);
    const double guidance = section_of<GenerateOptions>(file, "generate").sampling.cond_scale;
    EXPECT_TRUE(guidance == 1 || options.null_cond_prob > 0);
    const ClipOptions clip = section_of<TrainClipOptions>(file, "clip").model;
    EXPECT_EQ(clip.image_size % clip.patch_size, 0);
    ++seen;
  }
  EXPECT_EQ(seen, stated.size());
}

TEST(Presets, ThePapersHasItsLayersInItsOrder) {
  const TransformerOptions model =
      section_of<TrainDalleOptions>(test_data("../../configs/paper_12b.yaml"), "dalle").model;
  ASSERT_EQ(model.depth, 64);
  for (int layer = 1; layer < 64; ++layer) {
    EXPECT_EQ(model.attention_type(layer - 1),
              (layer - 2) % 4 == 0 ? AttentionType::kAxialColumn : AttentionType::kAxialRow);
  }
  EXPECT_EQ(model.attention_type(63), AttentionType::kConvLike);
  EXPECT_EQ(model.window().left + 1 + model.window().right, 11);
}

}  // namespace
}  // namespace dalle
