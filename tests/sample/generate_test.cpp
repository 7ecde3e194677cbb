#include "checkpoint/checkpoint.h"
#include "cli/commands.h"
#include "data/pixels.h"
#include "image/codec.h"
#include "sample/output_folder.h"
#include "sample/sampling_model.h"
#include "support/expectations.h"
#include "support/property.h"
#include "support/tensors.h"
#include "support/tiny_run.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;

TEST(PromptSlug, APlainPromptKeepsDallePytorchsName) {
  EXPECT_EQ(prompt_slug("a small red circle"), "a_small_red_circle");
  EXPECT_EQ(prompt_slug("赤い円, 2.5"), "赤い円,_2.5");
}

TEST(PromptSlug, IsSafeAndDiffersForDifferentPrompts) {
  expect_property([] {
    const auto prompt = [] {
      const std::string text = *rc::gen::element(std::string(), std::string(99, 'a'));
      const auto piece = rc::gen::element<std::string>("a", " ", "_", ".", "/", "\\", "-", "+",
                                                       "\n", "円", "🙂", "$");
      return text +
             join(*rc::gen::scale(0.05, rc::gen::container<std::vector<std::string>>(piece)), "");
    };
    const std::string first = prompt();
    const std::string second = prompt();
    const std::string slug = prompt_slug(first);
    RC_ASSERT(!slug.empty() && slug.size() <= 120U);
    RC_ASSERT(slug[0] != '.' && slug[0] != '-' &&
              slug.find_first_of("/\\\n$ ") == std::string::npos);
    RC_ASSERT((slug == prompt_slug(second)) == (first == second));
  });
}

class Generate : public TinyRun {
 protected:
  GenerateOptions options_{.dalle_path = train_dalle(dalle_options("run", 1)).checkpoint,
                           .text = "a red circle",
                           .num_images = 3,
                           .outputs_dir = scratch_ / "outputs",
                           .runtime = {.device = "cpu"}};
};

TEST_F(Generate, EveryPromptGetsAFolderOfItsOwnWithinTheOutputs) {
  const std::vector<std::string> prompts{std::string(300, 'a') + "x", std::string(300, 'a') + "y",
                                         "../x", "赤い円", "/"};
  options_.text = join(prompts, " | ");
  const std::vector<fs::path> folders = generate(options_);
  ASSERT_EQ(folders.size(), prompts.size());
  for (size_t index = 0; index < prompts.size(); ++index) {
    EXPECT_EQ(fs::canonical(folders[index]).parent_path(), fs::canonical(options_.outputs_dir));
    EXPECT_EQ(contents(folders[index] / "caption.txt"), prompts[index]);
    EXPECT_EQ(read_image(folders[index] / "2.png").width, 16);
    EXPECT_GT(read_image(folders[index] / "grid.png").width, 32);
    EXPECT_FALSE(fs::exists(folders[index] / "3.png"));
  }
}

TEST_F(Generate, PicturesDependOnTheSeedAndNotOnTheBatchSize) {
  const auto last_picture = [&] {
    Image image = read_image(generate(options_).at(0) / "2.png");
    return torch::from_blob(image.bytes.data(), {std::ssize(image.bytes)}, torch::kByte)
        .to(torch::kInt);
  };
  const torch::Tensor whole_batch = last_picture();
  options_.batch_size = 2;
  EXPECT_LE((last_picture() - whole_batch).abs().max().item<int>(), 1);
  options_.runtime.seed = 1;
  EXPECT_GT((last_picture() - whole_batch).abs().max().item<int>(), 1);
}

Tensor pixels_of(const fs::path& path) {
  return to_pixels(with_channels(read_image(path), 3), torch::kCPU);
}

int gap(const fs::path& first, const fs::path& second) {
  return (255 * (pixels_of(first) - pixels_of(second))).abs().max().round().item<int>();
}

TEST_F(Generate, PromptsThatShareABatchGetThePicturesThatTheyGetAlone) {
  options_.text = "a red circle|blue|a large green square";
  options_.sampling.cond_scale = 30;
  options_.batch_size = 5;
  const std::vector<fs::path> together = generate(options_);
  EXPECT_GT(gap(together[0] / "grid.png", together[1] / "grid.png"), 1);
  options_.outputs_dir /= "alone";
  options_.batch_size = 1;
  for (const fs::path& folder : together) {
    options_.text = contents(folder / "caption.txt");
    EXPECT_LE(gap(folder / "grid.png", generate(options_).at(0) / "grid.png"), 1);
  }
}

TEST_F(Generate, APromptFileAsWindowsSavesItHasOnePromptALineAndJsonNamesEachPicture) {
  scratch_.write("prompts.txt", "\xef\xbb\xbfred | blue \r\n\r\n\"\xe5\x86\x86\"\r\nred | blue");
  declared(options_).assign(
      {{"text", ""}, {"prompts", scratch_ / "prompts.txt"}, {"json", "on"}, {"seed", "9"}});
  testing::internal::CaptureStdout();
  const std::vector<fs::path> folders = generate(options_);
  const std::vector<std::string> lines = split(testing::internal::GetCapturedStdout(), "\n");
  ASSERT_EQ(lines.size(), 6U);
  EXPECT_EQ(nlohmann::json::parse(lines[0])["prompt"], "red | blue");
  EXPECT_EQ(
      nlohmann::json::parse(lines[5]),
      nlohmann::json(
          {{"path", folders.at(1) / "2.png"}, {"prompt", "\"円\""}, {"seed", 9}, {"index", 2}}));
}

TEST_F(Generate, SeveralLinesInTheTextGetAHint) {
  options_.text = "red\nblue";
  testing::internal::CaptureStderr();
  EXPECT_EQ(generate(options_).size(), 1U);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("--prompts FILE"));
}

TEST_F(Generate, ALargerPictureStartsAsTheUsualOneAndAnExtendedOneKeepsItsPixels) {
  const fs::path usual = generate(options_).at(0) / "0.png";
  const SamplingModel model(options_.dalle_path, {});
  Generator generator(model.pipeline);
  const auto start =
      generator.start_of(Canvas(model.pipeline.image_tokenizer->geometry(),
                                model.pipeline.transformer->grids(), {.width = 39, .height = 18}));
  const Tensor large = generator.draw_all(
      {{.prompt = options_.text, .noise = sampling_noise(42, 0), .start = start}}, 1);
  EXPECT_THAT(large.sizes(), testing::ElementsAre(1, 3, 20, 40));
  // Away from the edges that gained neighbours.
  const auto corner = [](const Tensor& pixels) { return pixels.slice(2, 0, 4).slice(3, 0, 4); };
  EXPECT_TRUE(close(corner(large), corner(pixels_of(usual)), 0.003));

  options_.outputs_dir /= "extended";
  declared(options_).assign({{"init_image", usual}, {"width", "39"}, {"height", "18"}});
  const Tensor extended = pixels_of(generate(options_).at(0) / "1.png");
  EXPECT_THAT(extended.sizes(), testing::ElementsAre(1, 3, 18, 39));
  EXPECT_TRUE(extended.slice(2, 0, 16).slice(3, 0, 16).equal(pixels_of(usual)));
}

TEST_F(Generate, ACheckpointCarriesItsPresetsSettingsAlsoWhenResumedOrShared) {
  const auto run = [&](cli::CommandFunction command, const std::string& line) {
    ASSERT_EQ(cli::run_command(command, split(line, " ")), 0) << line;
  };
  const std::string root = scratch_.path();
  scratch_.write("preset.yaml",
                 "dalle: {dim: 16, heads: 1, dim_head: 8, text_seq_len: 12, batch_size: 3, "
                 "null_cond_prob: 0.1, rotary_emb: on}\n"
                 "generate: {temperature: 0, cond_scale: 9, num_images: 7}");
  const std::string train =
      concat("--device cpu --image_text_folder ", root, "/data --output_dir ", root,
             "/preset --vae_path ", root, "/tokenizer/vae.safetensors ");
  run(cli::train_dalle_command, concat(train, "--max_steps 1 --config ", root, "/preset.yaml"));
  run(cli::train_dalle_command, train + "--max_steps 2 --resume");
  const fs::path full = scratch_ / "preset/dalle.safetensors";
  const fs::path shared = scratch_ / "shared.safetensors";
  run(cli::dalle_command, concat("convert ", full.string(), " ", shared.string(), " --dtype fp16"));
  const fs::path plain = scratch_ / "plain.safetensors";
  run(cli::dalle_command,
      concat("convert ", full.string(), " ", plain.string(), " --weights_only"));
  EXPECT_LT(fs::file_size(plain), fs::file_size(full) * 2 / 3);
  EXPECT_LT(fs::file_size(shared), fs::file_size(full) / 3);
  EXPECT_EQ(Checkpoint::read(shared).tensor("transformer.rotary_angles").dtype(), torch::kFloat);

  const auto drawn = [&](const fs::path& file, const std::string& flags) {
    const fs::path folder = scratch_ / concat("drawn", derive_seed(0, file.string() + flags));
    run(cli::generate_command, concat("--device cpu --text a --num_images 1 --dalle_path ",
                                      file.string(), " --output_dir ", folder.string(), flags));
    return folder / "a/0.png";
  };
  for (const fs::path& file : {full, plain, shared}) {
    EXPECT_EQ(contents(drawn(file, "")), contents(drawn(file, " --temperature 0 --cond_scale 9")));
    EXPECT_GT(gap(drawn(file, ""), drawn(file, " --temperature 1")), 1);
  }
}

TEST_F(Generate, RunsInSixteenBits) {
  for (const Precision precision : {Precision::kBFloat16, Precision::kFloat16}) {
    options_.runtime.precision = precision;
    options_.outputs_dir /= "next";
    EXPECT_TRUE(fs::exists(generate(options_).at(0) / "grid.png"));
  }
}

TEST_F(Generate, RefusesBadInputBeforeWritingAnything) {
  const auto with = [&](const OptionValues& values) {
    return [options = options_, values]() mutable {
      declared(options).assign(values);
      generate(options);
    };
  };
  expect_refused(with({{"text", " | "}}), "--text is required");
  expect_refused(with({{"text", "caf\xe9"}}), "not UTF-8");
  expect_refused(with({{"dalle_path", scratch_ / "tokenizer/vae.safetensors"}}),
                 "written by train_vae");
  scratch_.write("utf16.txt", std::string("r\0e\0d\0", 6));
  expect_refused(with({{"prompts", scratch_ / "utf16.txt"}}), "not UTF-8");
  expect_refused(with({{"prompts", "a red circle"}}), "--text takes a prompt");
  expect_refused(with({{"prompts", data()}}), "cannot read --prompts");
  expect_refused(with({{"prompts", "/dev/null"}}), "has no prompt");
  expect_refused(with({{"prompts", "/dev/zero"}}), "past the limit");
  expect_refused(with({{"negative_text", "blue"}}), "needs a --cond_scale");
  expect_refused(with({{"mask", data() / "0.png"}}), "--init_image, which is not given");
  expect_refused(with({{"init_image", data() / "0.txt"}}), "--init_image");
  expect_refused(with({{"outputs_dir", "/proc/outputs"}}), "cannot write");
  EXPECT_FALSE(fs::exists(options_.outputs_dir));
}

}  // namespace
}  // namespace dalle
