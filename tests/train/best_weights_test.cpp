// NAME.best.safetensors, the warning of overfitting, and --patience.

#include "image/codec.h"
#include "image/transform.h"
#include "support/shell_run.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Ten pictures are soon learned by heart.
constexpr const char* kValidated = "--val_folder other --eval_every 10 ";

class Best : public ShellRun {
 protected:
  Best() { shapes::write_data_set(scratch_ / "other", 40, 1); }

  int64_t step_of_extreme(const std::string& kind, const std::string& metric, double sign) const {
    const std::vector<nlohmann::json> lines = logged("run", kind, metric);
    return std::ranges::min(lines, {}, [&](const auto& line) {
      return sign * line[metric].template get<double>();
    })["step"];
  }
};

TEST_F(Best, EveryTrainerKeepsTheWeightsOfItsBestScoreAndNamesThemLast) {
  make_tokenizer();
  for (const auto& [trainer, kind, metric, sign] : {std::tuple{kVae, "vae", "psnr", -1},
                                                    {kDalle, "dalle", "val_image_loss", 1},
                                                    {kClip, "clip", "val_loss", 1}}) {
    const std::string name = concat(kind, ".best.safetensors");
    const std::string flags = concat(trainer, kValidated, "--ema_decay 0.5 --max_steps ");
    EXPECT_THAT(split(run(flags, 60), "\n").back(), HasSubstr(name));
    const int64_t step = step_of_extreme(kind, metric, sign);
    run(flags, step, " --output_dir short");
    const Checkpoint then = checkpoint(concat("short/", kind, ".safetensors"));
    const Checkpoint best = checkpoint("run/" + name);
    EXPECT_FALSE(best.has_text("position"));
    EXPECT_GT(best.tensors().size(), 5U);
    for (const auto& [key, tensor] : best.tensors()) {
      EXPECT_THAT(key, testing::ContainsRegex("^(image_tokenizer|transformer|clip)\\."));
      EXPECT_TRUE(tensor.equal(then.tensor(key))) << key;
    }
  }
  EXPECT_THAT(run("generate --dalle_path run/dalle.safetensors --text red --num_images 1"),
              HasSubstr("dalle.best.safetensors"));
  run("generate --dalle_path run/dalle.best.safetensors --clip run/clip.best.safetensors "
      "--text red --num_images 1");
  run(kDalle, "--vae_path run/vae.best.safetensors --max_steps 1 --output_dir next");
}

TEST_F(Best, AValidationLossThatTurnsUpIsCalledOverfitting) {
  make_tokenizer();
  EXPECT_THAT(run(kDalle, "--val_folder data --eval_every 10 --max_steps 100 --output_dir same"),
              Not(HasSubstr("overfitting")));
  EXPECT_THAT(run(kDalle, kValidated, "--max_steps 100"), HasSubstr("warning: overfitting"));
  EXPECT_THAT(run(kClip, kValidated, "--max_steps 150"), HasSubstr("warning: overfitting"));
}

TEST_F(Best, PatienceStopsEveryRankAndHoldsOnResuming) {
  make_tokenizer();
  const std::string command = concat(kDalle, kValidated, "--max_steps 1000 --resume ");
  EXPECT_THAT(run(command, "--patience 3 --processes 2"), HasSubstr("Stopping early"));
  const int64_t step = step_of_extreme("dalle", "val_image_loss", 1) + 30;
  EXPECT_EQ(saved_step("run/dalle.safetensors"), step);
  EXPECT_THAT(run(command), HasSubstr("Raise --patience"));
  run(command, "--patience 4");
  EXPECT_EQ(saved_step("run/dalle.safetensors"), step + 10);
  EXPECT_THAT(fails(2, kVae, "--patience 1"), HasSubstr("Give --val_folder"));
}

TEST_F(Best, PatienceCountsOnlyEvaluationsThatWereMade) {
  run(kVae, kValidated, "--max_steps 10 && ", kVae, "--resume --max_steps 41");
  run(kVae, "--resume --val_folder other --eval_every 4 --patience 3 --max_steps 44");
  EXPECT_EQ(saved_step("run/vae.safetensors"), 44);
}

TEST_F(Best, OfAFineTuneAreItsStartingWeightsUntilItBeatsThem) {
  make_tokenizer();
  run(kDalle, "--image_text_folder other --max_steps 100 --output_dir start");
  EXPECT_THAT(run(kDalle, kValidated, "--init_from start/dalle.safetensors --max_steps 30"),
              HasSubstr("at step 0, are in"));
}

TEST_F(Best, ValidationPicturesAmongTheTrainingOnesAreNoticed) {
  const char* warning = "are training pictures too";
  EXPECT_THAT(run(kVae, kValidated, "--max_steps 1"), Not(HasSubstr(warning)));
  EXPECT_THAT(run("cp -r other data && ", kVae, kValidated, "--max_steps 1 --output_dir both"),
              HasSubstr(concat("100% of the validation pictures ", warning)));
}

TEST_F(Best, AKillBetweenASaveAndItsEvaluationLosesNoScore) {
  const std::string command = concat(kVae, kValidated, "--resume --max_steps ");
  run(command, 10);
  run("cp -r run killed");
  run(command, 20);
  ASSERT_EQ(step_of_extreme("vae", "psnr", -1), 20);
  run("cp run/vae.safetensors killed");
  run(command, "20 --output_dir killed");
  EXPECT_TRUE(bytes("killed/vae.best.safetensors") == bytes("run/vae.best.safetensors"));
}

TEST_F(Best, AFileWhoseScoreCannotBeComparedIsRenamedAndNotReplaced) {
  run(kVae, kValidated, "--max_steps 10");
  const std::string first = bytes("run/vae.best.safetensors");
  EXPECT_THAT(run(kVae, "--resume --max_steps 15"), HasSubstr("Give --val_folder again"));
  EXPECT_THAT(run(kVae, "--resume --val_folder data --max_steps 20"),
              HasSubstr("other validation samples"));
  const std::string second = bytes("run/vae.best.safetensors");
  fs::remove(scratch_ / "run/vae.safetensors");
  EXPECT_THAT(run(kVae, kValidated, "--max_steps 1"), HasSubstr("from an earlier run"));
  EXPECT_TRUE(bytes("run/vae.best.1.safetensors") == first);
  EXPECT_TRUE(bytes("run/vae.best.2.safetensors") == second);
}

TEST_F(Best, TheReportDrawsBothLossesTogetherWithTheBestStepAndTheData) {
  run(kVae, kValidated, "--max_steps 30 && dalle report run");
  const std::string page = bytes("report.html");
  const std::string chart = page.substr(0, page.find("</figure>"));
  EXPECT_THAT(chart,
              AllOf(HasSubstr("run, training"), HasSubstr("run, validation"),
                    HasSubstr(concat("best at step ", step_of_extreme("vae", "psnr", -1))),
                    HasSubstr(concat("<td>", fs::canonical(data()).native(), "</td><td>10<"))));
}

TEST_F(Best, PreviewPromptsChooseThePreviewAndLastOnResuming) {
  make_tokenizer();
  scratch_.write("config.yaml", "dalle: {preview_prompts: ['red, round', blue]}");
  run(kDalle, "--config config.yaml --max_steps 1");
  run(kDalle, "--resume --max_steps 2");
  run(kDalle, "--preview_prompts 'red, round|blue' --max_steps 2 --output_dir typed");
  run(kDalle, "--preview_prompts 'red, round|green' --max_steps 2 --output_dir green");
  const std::string preview = "/logs/dalle/step_0000002.png";
  EXPECT_TRUE(bytes("run" + preview) == bytes("typed" + preview));
  EXPECT_FALSE(bytes("run" + preview) == bytes("green" + preview));
  EXPECT_THAT(fails(2, kDalle, "--preview_prompts '|'"), HasSubstr("expected 1 to 256"));
}

TEST_F(Best, EvaluateCountsTheSamplesThatCopyATrainingPicture) {
  make_tokenizer();
  const auto copies = [&](const std::string& flags) {
    run("dalle evaluate run/dalle.safetensors --copy_samples 20 --temperature 0 ", flags,
        " >figures.json");
    return nlohmann::json::parse(bytes("figures.json")).value("copies", -1.0);
  };
  run(kDalle, "--max_steps 1");
  EXPECT_EQ(copies("--image_text_folder data"), 0);
  run(kDalle, "--max_steps 300 --resume");
  EXPECT_GE(copies("--image_text_folder data"), 18);
  EXPECT_GE(copies("--image_text_folder other --train_folder data"), 18);
  fs::copy(data(), scratch_ / "mirrored");
  for (int index = 0; index < 10; ++index) {
    const fs::path file = scratch_ / concat("mirrored/", index, ".png");
    write_png(file, mirrored(read_image(file)));
  }
  EXPECT_GE(copies("--image_text_folder mirrored"), 18);
  EXPECT_GE(copies("--image_text_folder run/logs/dalle/token_cache"), 18);
}

}  // namespace
}  // namespace dalle
