// Every flag that a command declares must be shown to do something.

#include <ATen/Parallel.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <regex>

#include "checkpoint/import/torch_file.h"
#include "checkpoint/safetensors.h"
#include "cli/commands.h"
#include "cli/flag_cases.h"
#include "core/strings.h"
#include "data/shapes.h"
#include "image/codec.h"
#include "image/transform.h"
#include "support/loopback_server.h"
#include "support/tar.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using Outcome = std::map<Effect, std::string>;

// The flags whose effect needs a test of its own.
const std::map<std::string, std::string> kTestedElsewhere{
    {"help", "Subcommands.AllHaveFlagCases"},
    {"version", "Version.EveryProgramNamesItsBuild"},
    {"threads", "Subcommands.AllTakeThreads"},
    {"verbose", "Errors.VerboseAddsLibTorchsStackTrace"},
    {"force_precision", "Precision.OnlyTheFlagForcesFp16OnAnA100"},
    {"activation_checkpointing", "MemoryOptions.RecomputingChangesNoLossAndKeepsLess"},
    {"shard_optimizer", "OptimizerState.ShrinksAsEachOptionSays"},
    {"shard_weights", "Sharding.ABuildingRankHoldsLittleMoreThanItsShare"},
    {"shard_degree", "Sharding.ResumesBitForBitAndOnAnyRankCount"},
    {"deepspeed_config", "DeepSpeedConfig.EachStageGivesItsFlags"},
    {"offload_optimizer", "MemoryOptions.OffloadingChangesNoLossAndKeepsLess"},
    {"rank_timeout", "Failures.AStoppedRankEndsTheOthersAfterTheTimeout"},
    {"no_cuda_graph", "CapturedStep.OnlyOneProcessOnAGpuRecordsAndTheFlagStopsIt"},
    {"small", "Bench.ReportsEachCheckAndTimingAndFailsOnAWrongResult"},
    {"allow_divergence", "Divergence.CanBeAllowedAndACheckpointBeyondHelpIsCalledSo"},
    {"caption_from", "Libraries.EveryCommandTakesCaptionsFromNamesOrWholeFiles"},
    {"whole_captions", "Libraries.EveryCommandTakesCaptionsFromNamesOrWholeFiles"},
    {"picture_cache_mb", "Libraries.TrainingOutlivesItsFilesOnlyWithThePictureCache"},
    {"lookahead", "Lookahead.GivesTheTokensOfPlainDecodingInFewerPassesInEveryVariant"},
    {"weights_only", "Generate.ACheckpointCarriesItsPresetsSettingsAlsoWhenResumedOrShared"},
    {"max_time", "Training.StopsAtWhicheverLimitComesFirst"}};

bool test_exists(const std::string& name) {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int suite = 0; suite < all.total_test_suite_count(); ++suite) {
    for (int index = 0; index < all.GetTestSuite(suite)->total_test_count(); ++index) {
      const testing::TestInfo& test = *all.GetTestSuite(suite)->GetTestInfo(index);
      if (concat(test.test_suite_name(), ".", test.name()) == name) {
        return true;
      }
    }
  }
  return false;
}

std::string run_here(const std::vector<std::string>& words) {
  const std::map<std::string, cli::CommandFunction> programs{
      {"train_vae", cli::train_vae_command},
      {"train_dalle", cli::train_dalle_command},
      {"generate", cli::generate_command},
      {"dalle", cli::dalle_command}};
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const int status = cli::run_command(programs.at(words[0]), {words.begin() + 1, words.end()});
  std::cout << std::flush;
  return concat(testing::internal::GetCapturedStdout(), testing::internal::GetCapturedStderr(),
                "exit status ", status);
}

std::set<std::string> all_matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

std::string model_weights(const fs::path& path) {
  if (path.extension() == ".bin" || TorchFile::recognises(contents(path))) {
    return contents(path);
  }
  std::string bytes;
  for (const auto& [name, tensor] : read_safetensors(path).tensors) {
    bytes += name.starts_with("transformer.") || name.starts_with("image_tokenizer.") ||
                     name.starts_with("clip.") || name.starts_with("lora.")
                 ? raw_bytes(tensor)
                 : "";
  }
  return bytes;
}

Outcome observe(const fs::path& folder) {
  Outcome outcome;
  for (const fs::path& path : std::set<fs::path>(fs::recursive_directory_iterator(folder), {})) {
    if (path.extension() == ".dalle") {
      continue;  // an event file, which is named by the time
    }
    outcome[Effect::kFiles] += path.lexically_relative(folder).string() + "\n";
    if (path.extension() == ".safetensors" || path.filename() == "a" ||
        path.filename() == "records.bin") {
      outcome[Effect::kWeights] += model_weights(path);
    } else if (path.extension() == ".png") {
      // Not the file, whose text names the flags.
      std::ranges::copy(read_image(path).bytes, std::back_inserter(outcome[Effect::kPictures]));
    } else if (path.extension() == ".jsonl") {
      outcome[Effect::kMetrics] +=
          std::regex_replace(contents(path), std::regex("second\":[^,]*"), "");
    }
  }
  return outcome;
}

LoopbackServer::Response pretrained_file(const LoopbackServer::Request& request) {
  const std::string& name = request.name;
  if (name == "stalled") {
    return {.then_stalls = true};
  }
  if (name.ends_with("vocab.txt")) {
    return LoopbackServer::ok("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nred\n");
  }
  return LoopbackServer::ok(contents(test_data(
      name.ends_with(".pkl") ? "foreign/openai_" + name : "reference/taming_gumbel.ckpt")));
}

class Flags : public testing::TestWithParam<CommandCases> {
 protected:
  void SetUp() override {
    shapes::write_data_set(inputs_ / "data", 10, 0);
    shapes::write_data_set(inputs_ / "other", 10, 1);
    shapes::write_data_set(inputs_ / "broken", 10, 0);
    inputs_.write("broken/4.png", "");
    inputs_.write("table.csv",
                  "image,b,text,d\n0.png,3.png,x,y\n1.png,4.png,z,w\n2.png,5.png,u,v\n");
    shapes::write_data_set(inputs_ / "splits/train", 10, 0);
    shapes::write_data_set(inputs_ / "splits/test", 10, 1);
    inputs_.write("splits/train/metadata.csv", "file_name,text\n");
    inputs_.write("splits/test/metadata.csv", "file_name,text\n");
    shapes::write_data_set(inputs_ / "oblong", 10, 0);
    for (int index = 0; index < 10; ++index) {
      const fs::path path = inputs_ / concat("oblong/", index, ".png");
      write_png(path, resize(read_image(path), 32, 12));
    }
    TarEntries entries;
    for (int index = 0; index < 6; ++index) {
      entries.emplace_back(concat(index, ".jpg"),
                           contents(inputs_ / concat("other/", index, ".png")));
      entries.emplace_back(concat(index, ".txt"), "a shape");
    }
    inputs_.write("shards/0.tar", tar_bytes(entries));
    inputs_.write("config.yaml",
                  "{vae: {seed: 1}, dalle: {seed: 1, text_seq_len: 2, dim: 8}, clip: {seed: 1}, "
                  "generate: {seed: 1}}");
    inputs_.write("prompts.txt", "green\n");
    write_png(inputs_ / "white.png", Image::filled(32, 32, 3, 255));
    for (int index = 0; index < 3; ++index) {
      inputs_.write(concat("white/", index, ".png"), contents(inputs_ / "white.png"));
    }
    inputs_.write("vqgan.yaml", "model: {params: {ddconfig: {resolution: 8}}}");
    const std::vector<CommandCases> commands = flag_cases();
    for (const auto& [command, more] :
         {std::pair{commands[0], "--output_dir {in}/run"},
          {commands[1], "--output_dir {in}/run --vae_path {in}/run/vae.pt"},
          {commands[2], "--outputs_dir {in}/outputs --text red|blue"},
          {commands[3], "--output_dir {in}/run"}}) {
      ASSERT_THAT(run(command, more).at(Effect::kMessage), testing::EndsWith("exit status 0"));
    }
  }

  // In an empty current folder.
  Outcome run(const CommandCases& command, const std::string& more) const {
    std::vector<std::string> words =
        split(concat(command.command, " ", command.base, " ", more), " ");
    for (std::string& word : words) {
      for (const auto& [mark, folder] : {std::pair{std::string("{in}"), inputs_.path()},
                                         {"{data}", test_data("")},
                                         {"{server}", server_.address()}}) {
        word = word.starts_with(mark) ? folder.string() + word.substr(mark.size()) : word;
      }
    }
    at::set_num_threads(1);  // --threads outlasts the run that it was given to
    const Scratch folder;
    const fs::path before = fs::current_path();
    fs::current_path(folder.path());
    const std::string message = run_here(words);
    fs::current_path(before);
    Outcome outcome = observe(folder.path());
    outcome[Effect::kMessage] = message;
    outcome[Effect::kFigures] = message.substr(0, message.find("\n}\n") + 1);
    return outcome;
  }

  Scratch inputs_;
  LoopbackServer server_{pretrained_file};
};

TEST_P(Flags, EachDeclaredOneHasAnEffect) {
  const CommandCases& command = GetParam();
  std::set<std::string> unshown =
      all_matches(run_here(split(command.command + " --help", " ")), R"(\n(?:  -h, | {6})--(\w+))");
  ASSERT_TRUE(unshown.contains("help"));
  std::erase_if(unshown, [](const std::string& name) {
    return kTestedElsewhere.contains(name) && test_exists(kTestedElsewhere.at(name));
  });

  std::map<std::string, Outcome> baselines;
  for (const auto& [flags, effect, context, message] : command.cases) {
    SCOPED_TRACE(flags);
    if (!baselines.contains(context)) {
      baselines[context] = run(command, context);
    }
    Outcome& without = baselines[context];
    Outcome with = run(command, concat(context, " ", flags));
    if (effect == Effect::kMessage) {
      EXPECT_THAT(with[effect], testing::HasSubstr(message));
      EXPECT_THAT(without[effect], testing::Not(testing::HasSubstr(message)));
    } else {
      EXPECT_THAT(with[Effect::kMessage], testing::EndsWith("exit status 0"));
      EXPECT_THAT(without[Effect::kMessage], testing::EndsWith("exit status 0"));
      EXPECT_TRUE(with[effect] != without[effect]);
    }
    unshown.erase(split(flags, "- =").at(0));
  }
  EXPECT_THAT(unshown, testing::IsEmpty())
      << "add a case for each to flag_cases.cpp or trainer_flag_cases.cpp";

  // Otherwise any flag would seem to have an effect.
  for (const auto& [context, first] : baselines) {
    Outcome again = run(command, context);
    again[Effect::kMessage] = first.at(Effect::kMessage);
    EXPECT_TRUE(std::ranges::all_of(again, [&, &first = first](const auto& seen) {
      return first.at(seen.first) == seen.second;
    })) << context;
  }
}

INSTANTIATE_TEST_SUITE_P(Commands, Flags, testing::ValuesIn(flag_cases()),
                         [](const auto& test) { return split(test.param.command, " ").back(); });

TEST(Errors, VerboseAddsLibTorchsStackTrace) {
  const auto report = [](const cli::Arguments& arguments) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(cli::run_command([](const cli::Arguments&) { return torch::zeros(2).item<int>(); },
                               arguments),
              1);
    return split(testing::internal::GetCapturedStderr(), "\n");
  };
  EXPECT_THAT(report({}), testing::ElementsAre(testing::HasSubstr("--verbose shows where")));
  EXPECT_THAT(report({"--verbose"}), testing::Contains(testing::HasSubstr("frame #0")));
}

TEST(Subcommands, AllTakeThreads) {
  for (const CommandCases& command : flag_cases()) {
    EXPECT_THAT(run_here(split(command.command + " --threads many", " ")),
                testing::ContainsRegex("threads.*'many'"))
        << command.command;
  }
  at::set_num_threads(1);
  run_here({"dalle", "inspect", test_data("format_1/vae.pt"), "--threads", "3"});
  EXPECT_EQ(at::get_num_threads(), 3);
}

TEST(Subcommands, AllHaveFlagCases) {
  std::set<std::string> listed = all_matches(run_here({"dalle", "--help"}), R"(\n  (\w+))");
  ASSERT_TRUE(listed.contains("doctor"));
  for (const CommandCases& command : flag_cases()) {
    listed.erase(split(command.command, " ").back());
  }
  // It does not end by itself. tests/serve/test_api.py checks that it uses each of its flags.
  EXPECT_THAT(listed, testing::ElementsAre("serve"));
}

}  // namespace
}  // namespace dalle
