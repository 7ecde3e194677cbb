// Pictures that are not square, aspect buckets, and a model's move to another size.

#include "checkpoint/models.h"
#include "checkpoint/resize.h"
#include "data/token_cache.h"
#include "image/codec.h"
#include "support/expectations.h"
#include "support/shell_run.h"
#include "support/tensors.h"

namespace dalle {
namespace {

using testing::HasSubstr;

// Red, with a blue band at the right and a green one at the bottom. Only a model that knows where
// its rows and columns end can draw it.
Image banded(ImageSize size) {
  constexpr int kBand = 4;
  Image image = Image::filled(size.width, size.height, 3, 0);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const int colour = x >= size.width - kBand ? 2 : 0;
      image.pixel(x, y)[y >= size.height - kBand ? 1 : colour] = 255;
    }
  }
  return image;
}

class PictureShapes : public ShellRun {
 protected:
  static constexpr const char* kLight = "--model evqvae --network light --ch_mult 1,1,1 ";
  static constexpr const char* kBuckets = "--rotary_emb --shift_tokens --aspect_buckets 2:1,1:2 ";

  void write_banded(const std::vector<ImageSize>& sizes) const {
    fs::remove_all(data());
    fs::create_directory(data());
    for (size_t index = 0; index < 12; ++index) {
      write_png(data() / concat(index, ".png"), banded(sizes[index % sizes.size()]));
      scratch_.write(concat("data/", index, ".txt"), "bands");
    }
  }

  void make_tokenizer_of(const std::string& size) const {
    run(kVae, kLight, "--num_res_blocks 0 --max_steps 200 --epochs 200 --learning_rate 0.01 ",
        "--output_dir tokenizer --image_size ", size);
  }

  Image drawn(const std::string& model, const std::string& flags = "") const {
    run("generate --text bands --num_images 1 --temperature 0 --device cpu --output_dir drawn ",
        "--dalle_path ", model, " ", flags);
    return read_image(scratch_ / "drawn/bands/0.png");
  }

  // The middle of each cell has the right colour.
  static void expect_banded(const Image& image, ImageSize size) {
    ASSERT_EQ(ImageSize(image.width, image.height), size);
    const Image expected = banded(size);
    const auto colour = [](const uint8_t* pixel) {
      return std::max_element(pixel, pixel + 3) - pixel;
    };
    for (int y = 2; y < size.height; y += 4) {
      for (int x = 2; x < size.width; x += 4) {
        EXPECT_EQ(colour(image.pixel(x, y)), colour(expected.pixel(x, y))) << x << ", " << y;
      }
    }
  }
};

TEST_F(PictureShapes, AWideModelLearnsDrawsEditsAndIsEvaluated) {
  write_banded({{24, 16}});
  make_tokenizer_of("24x16");
  run(kDalle, "--max_steps 80 --epochs 80 --attn_types axial_row,axial_col --depth 2");
  expect_banded(drawn("run/dalle.safetensors"), {24, 16});
  expect_banded(drawn("run/dalle.safetensors", "--prime_image data/0.png"), {24, 16});
  EXPECT_EQ(drawn("run/dalle.safetensors", "--init_image data/0.png --height 30").height, 30);
  EXPECT_THAT(run("dalle evaluate run/dalle.safetensors --image_text_folder data --device cpu ",
                  "--copy_samples 2 --feature_model ", test_data("encoders/dinov2")),
              HasSubstr("frechet_distance"));
  EXPECT_THAT(run("dalle inspect run/dalle.safetensors"), HasSubstr("24x16 pixels to 6 x 4"));
  EXPECT_THAT(fails(2, "generate --dalle_path run/dalle.safetensors --text a --width 16"),
              HasSubstr("24 x 16 pixels or more"));
}

TEST_F(PictureShapes, EveryTokenizerTrainsOnTallPicturesOrSaysWhyNot) {
  const std::string tall = concat(kVae, "--image_size 16x24 --max_steps 2 --output_dir ");
  run(tall, "dvae --disc_weight 1 --disc_start 0 --disc_dim 4 --lpips_weight 1 --lpips_path ",
      test_data("judges/lpips"));
  run(tall, "taming --model vqvae --hidden_dim 32 --ch_mult 1,1 --attn_resolutions 12");
  run(kDalle, "--vae_path taming/vae.safetensors --max_steps 1 --image_size 12x8");
  EXPECT_EQ(drawn("run/dalle.safetensors").width, 12);
  EXPECT_THAT(fails(2, tall, "two ", kLight, "--two_scales"), HasSubstr("need a square"));
  EXPECT_THAT(fails(2, tall, "odd --image_size 18x16"), HasSubstr("18x16 cannot be halved"));
  EXPECT_THAT(fails(2, tall, "dvae --resume --image_size 24"), HasSubstr("is 16x24 in the"));
  EXPECT_THAT(fails(2, "dalle convert dvae/vae.safetensors --to dalle-pytorch"),
              HasSubstr("not square"));
}

TEST_F(PictureShapes, OneModelLearnsThreeShapesFromACacheOrFromPictures) {
  const std::vector<ImageSize> sizes{{24, 24}, {32, 16}, {16, 32}};
  write_banded(sizes);
  make_tokenizer_of("24");
  const std::string flags = concat(kDalle, kBuckets, "--dim_head 24 --depth 2 --epochs 300 ");
  EXPECT_THAT(run(flags, "--max_steps 300 --log_every 1"), HasSubstr("24 x 24, 32 x 16, 16 x 32"));
  for (const auto [width, height] : sizes) {
    expect_banded(drawn("run/dalle.safetensors", concat("--width ", width, " --height ", height)),
                  {width, height});
  }
  EXPECT_EQ(drawn("run/dalle.safetensors", "--width 50 --height 17").width, 50);
  EXPECT_THAT(fails(2, "generate --dalle_path run/dalle.safetensors --text a --height 16"),
              HasSubstr("24 x 24, 32 x 16, 16 x 32 pixels or more, not 24 x 16"));

  const std::string encode =
      "dalle encode --image_text_folder data --vae_path tokenizer/vae.safetensors --device cpu ";
  run(encode, "--aspect_buckets 2:1,1:2 --output cache && ", encode, "--output square");
  const std::string few = flags + "--max_steps 3 --log_every 1 --output_dir ";
  run(few, "cached --image_text_folder cache && ", few, "uncached --no_token_cache");
  run(few, "parts --max_steps 1 && ", few, "parts --resume");
  for (const char* other : {"cached", "uncached", "parts"}) {
    EXPECT_THAT(series(other, "dalle").at(2),
                testing::DoubleNear(series("run", "dalle").at(2), 1e-4));
  }
  const std::string evaluate = concat("dalle evaluate run/dalle.safetensors --device cpu --clip ",
                                      test_data("judges/clip"), " --image_text_folder ");
  run(evaluate, "cache --weights bf16 --num_images 6 --copy_samples 2 > figures.json");
  const auto figures = nlohmann::json::parse(bytes("figures.json"));
  EXPECT_LT(figures.at("decoded_image_loss"), 0.3);
  EXPECT_NEAR(figures.at("decoded_image_loss"), figures.at("val_image_loss"), 0.02);
  EXPECT_THAT(fails(2, evaluate, "square"), HasSubstr("none against about 8:4,4:8"));
  EXPECT_THAT(fails(2, encode, "--random_flip --output square"), HasSubstr("another random_flip"));
  EXPECT_THAT(
      run(few, "lacking --image_text_folder cache --random_flip --resize_ratio 0.5 --fit pad"),
      testing::AllOf(HasSubstr("--random_flip has no"), HasSubstr("ratio has no"),
                     HasSubstr("--fit has no")));
  EXPECT_THAT(fails(2, few, "other --image_text_folder square"),
              HasSubstr("different --aspect_buckets"));
  EXPECT_THAT(fails(2, encode, "--aspect_buckets 2:1 --output square"),
              HasSubstr("another aspect_buckets"));
}

TEST_F(PictureShapes, BucketsNeedRotaryPositionsAndAWholeModel) {
  make_tokenizer();
  const std::string flags = concat(kDalle, "--max_steps 1 ");
  EXPECT_THAT(fails(2, flags, "--aspect_buckets 3:2"), HasSubstr("--rotary_emb"));
  run(flags, "--rotary_emb --output_dir square");
  const std::string tune = flags + "--init_from square/dalle.safetensors --aspect_buckets 3:2 ";
  EXPECT_THAT(fails(2, tune, "--lora_rank 2"), HasSubstr("--lora_rank 0"));
  run(tune);
  EXPECT_THAT(run("dalle inspect run/dalle.safetensors"), HasSubstr("16 x 16, 20 x 12"));
}

TEST_F(PictureShapes, AShapeThatNoPictureHasIsNamedAndItsCopiesAreNotCounted) {
  write_banded({{30, 18}});
  make_tokenizer();
  const std::string flags = concat(kDalle, "--rotary_emb --aspect_buckets 3:2 --batch_size 12 ");
  EXPECT_THAT(run(flags, "--max_steps 42"), HasSubstr("is nearest to 16 x 16, so"));
  EXPECT_THAT(run("dalle evaluate run/dalle.safetensors --image_text_folder data --copy_samples 2"),
              testing::AllOf(HasSubstr("not counted"), testing::Not(HasSubstr("\"copies\""))));

  // Validation tokens beside training pictures.
  run("dalle encode --image_text_folder data --vae_path run/dalle.safetensors");
  run(flags, "--max_steps 1 --no_token_cache --vae_precision bf16 --val_folder token_cache ",
      "--output_dir mixed");
}

// These files are never written again: every later release must open them as they are.
TEST_F(PictureShapes, AStoredRunWithBucketsResumesFromItsTokenCacheOfVersion2) {
  fs::copy(test_data("format_1_buckets"), scratch_ / "run");
  const fs::path cache = test_data("token_cache_2");
  const TokenCache stored(cache);
  ASSERT_EQ(stored.size(), 3);
  for (const auto& [bucket, cells] : {std::pair{0, 16}, {1, 15}, {2, 15}}) {
    EXPECT_EQ(stored.at(bucket).bucket, bucket);
    EXPECT_EQ(stored.at(bucket).tokens.size(), 2 * cells);
  }
  run("train_dalle --device cpu --output_dir run --resume --max_steps 4 --image_text_folder ",
      cache);
  EXPECT_EQ(saved_step("run/dalle.safetensors"), 4);
}

TEST_F(PictureShapes, AModelGoesOnAtALargerSizeWithEitherKindOfPositions) {
  write_banded({24});
  make_tokenizer_of("24");
  for (const std::string flags : {"--rotary_emb", "--attn_types sparse"}) {
    SCOPED_TRACE(flags);
    write_banded({24});
    run("rm -rf small run && ", kDalle, flags, " --max_steps 20 --output_dir small");
    write_banded({{40, 28}});
    const std::string large = concat(kDalle, "--image_size 40x28 --log_every 1 --max_steps ");
    run(large, "1 --init_from small/dalle.safetensors");
    run(large, "2 --init_from small/dalle.safetensors --resume");
    EXPECT_EQ(drawn("run/dalle.safetensors").width, 40);
    // A new model would start near log 32.
    EXPECT_LT(series("run", "dalle", "image_loss").at(0), 0.75 * std::log(32));
    EXPECT_THAT(fails(2, large, "99 --output_dir small --resume"), HasSubstr("with --init_from"));
  }
}

TEST_F(PictureShapes, ResizingStretchesThePositionsAndKeepsTheOtherWeights) {
  make_tokenizer();
  run(kDalle, "--max_steps 1");
  const Checkpoint before = checkpoint("run/dalle.safetensors");
  Checkpoint after = without_training_state(before, CheckpointKind::kDalle);
  resize_dalle(after, {28, 16});
  const Tensor old_columns = before.tensor("transformer.image_columns");
  const Tensor columns = after.tensor("transformer.image_columns");
  EXPECT_TRUE(close(columns.slice(0, 0, 7, 2), old_columns, 1e-6));
  EXPECT_TRUE(close(columns[1], (old_columns[0] + old_columns[1]) / 2, 1e-6));
  for (const auto& [name, tensor] : after.tensors()) {
    EXPECT_EQ(tensor.equal(before.tensor(name)), !name.ends_with("image_columns")) << name;
  }
  expect_refused([&] { resize_dalle(after, 1024); }, "limit of 32768");
}

}  // namespace
}  // namespace dalle
