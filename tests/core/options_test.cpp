#include "core/command_line.h"
#include "support/expectations.h"
#include "support/property.h"
#include "support/scratch.h"

namespace dalle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

enum class Fruit : uint8_t { kApple, kPear };

struct Example {
  int64_t depth = 2;
  double learning_rate = 0.5;
  bool resume = false;
  std::optional<int64_t> max_steps;
  std::string text;
  std::vector<Fruit> fruits{Fruit::kApple};

  void declare(OptionSet& options) {
    options.begin_group("Model", Lifetime::kFixed);
    options.add("depth", depth, {1, 9}, "Layers");
    options.begin_group("Training", Lifetime::kRun);
    options.add("learning_rate", learning_rate, {-1e300, 1e300}, "Rate");
    options.add_choices("fruits", fruits, {{"apple", Fruit::kApple}, {"pear", Fruit::kPear}},
                        "Fruit");
    options.begin_group("Output", Lifetime::kInvocation);
    options.add("resume", resume, "Go on");
    options.add("max_steps", max_steps, {1, 99}, "Stop");
    options.add("text", text, "Prompt");
  }
};

Example parse(const std::vector<std::string>& arguments) {
  Example options;
  parse_command_line({.name = "example", .config_section = "dalle"}, declared(options), arguments);
  return options;
}

Example parse_config(const std::string& yaml, std::vector<std::string> arguments = {}) {
  const Scratch scratch;
  arguments.insert(arguments.end(), {"--config", scratch.write("config.yaml", yaml)});
  return parse(arguments);
}

TEST(CommandLine, ReadsEveryKindOfValue) {
  const Example options = parse({"--depth=3", "--learning_rate", "-1e-3", "--resume", "--fruits",
                                 "pear, apple,", "--text", "-a, b"});
  EXPECT_EQ(options.depth, 3);
  EXPECT_EQ(options.learning_rate, -1e-3);
  EXPECT_TRUE(options.resume);
  EXPECT_EQ(options.max_steps, std::nullopt);
  EXPECT_THAT(options.fruits, ElementsAre(Fruit::kPear, Fruit::kApple));
  EXPECT_EQ(options.text, "-a, b");
}

TEST(CommandLine, AListMayComeAsSeveralWords) {
  const Example options = parse({"--fruits", "pear", "apple,", "pear", "--depth", "3"});
  EXPECT_THAT(options.fruits, ElementsAre(Fruit::kPear, Fruit::kApple, Fruit::kPear));
  EXPECT_EQ(options.depth, 3);
  expect_refused([] { parse({"--text", "two", "words"}); }, "needs quotes");
}

TEST(CommandLine, AListHasALimit) {
  const std::string most = join(std::vector<std::string>(4096, "pear"), ",");
  EXPECT_EQ(parse({"--fruits", most}).fruits.size(), 4096U);
  expect_refused([&] { parse({"--fruits", most + ",apple"}); },
                 "--fruits: expected at most 4096 items, got 4097");
}

TEST(CommandLine, TakesAVeryLongArgument) {
  EXPECT_EQ(parse({"--text=" + std::string(100'000, 'a')}).text.size(), 100'000U);
}

TEST(CommandLine, NamesWhatIsWrong) {
  expect_refused([] { parse({"--learning-rate", "1"}); }, "Did you mean --learning_rate?");
  expect_refused([] { parse({"--depth", "10"}); },
                 "--depth: expected a whole number from 1 to 9, got '10'");
  expect_refused([] { parse({"--depth", "2.5"}); }, "whole number");
  expect_refused([] { parse({"--learning_rate", "nan"}); }, "got 'nan'");
  expect_refused([] { parse({"--fruits", "apple,plum"}); }, "one of apple, pear, got 'plum'");
  expect_refused([] { parse({"--text", "two", "words"}); }, "unexpected argument 'words'");
  expect_refused([] { parse({"--text", "--resume"}); }, "--text needs a value");
  expect_refused([] { parse({"--depth"}); }, "depth");
}

TEST(CommandLine, HelpShowsGroupsRangesAndDefaults) {
  Example options;
  const std::string help =
      parse_command_line({.name = "example"}, declared(options), {"--help"}).help;
  EXPECT_THAT(help, HasSubstr("Model options"));
  EXPECT_THAT(help, HasSubstr("Layers [1 to 9] (default: 2)"));
  EXPECT_THAT(help, HasSubstr("Go on\n"));

  options.resume = true;
  EXPECT_THAT(parse_command_line({.name = "example"}, declared(options), {"--help"}).help,
              HasSubstr("Go on (default: true)"));
}

TEST(ConfigFile, SetsItsOwnSectionAndYieldsToFlags) {
  const Example options = parse_config(
      "vae:\n  other: 1\ndalle:\n  depth: 4\n  learning_rate: 3e-4\n  resume: true\n  fruits: "
      "[pear, pear]\n",
      {"--depth", "5", "--resume=false"});
  EXPECT_EQ(options.depth, 5);
  EXPECT_EQ(options.learning_rate, 3e-4);
  EXPECT_FALSE(options.resume);
  EXPECT_THAT(options.fruits, ElementsAre(Fruit::kPear, Fruit::kPear));
}

TEST(ConfigFile, ABareNameIsAPresetUnlessAFileHasIt) {
  const Scratch scratch;
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(scratch.path());
  // The preset has options that Example lacks.
  expect_refused([] { parse({"--config", "shapes"}); }, "configs/shapes.yaml\" line");
  expect_refused([] { parse({"--config", "shape"}); }, "presets are: clipart, cpu_64, emoji, ");
  scratch.write("shapes", "dalle: {depth: 4}");
  EXPECT_EQ(parse({"--config", "shapes"}).depth, 4);
  std::filesystem::current_path(before);
}

TEST(ConfigFile, ReadsWhatNotepadSaves) {
  EXPECT_EQ(parse_config("\xef\xbb\xbf"
                         "dalle:\r\n  depth: 4\r\n")
                .depth,
            4);
}

TEST(ConfigFile, NamesTheLineThatIsWrong) {
  expect_refused([] { parse_config("dalle:\n  depth: 1\n  detph: 2\n"); },
                 "line 3: unknown option 'detph'. Did you mean depth?");
  expect_refused([] { parse_config("dalle:\n  depth: 1\n  depth: 2\n"); },
                 "line 3: 'depth' appears twice");
  expect_refused([] { parse_config("dale:\n  depth: 1\n"); }, "Did you mean dalle?");
  expect_refused([] { parse_config("dalle:\n  depth:\n"); }, "needs a value");
  expect_refused([] { parse_config("dalle: [\n"); }, "line 2");
  expect_refused([] { parse_config(""); }, "one YAML document");
  expect_refused([] { parse({"--config", "/no/such.yaml"}); }, "No such file");
}

TEST(Options, AResumedRunKeepsWhatIsNotGivenAgain) {
  const OptionValues stored =
      stored_values(Example{.depth = 7, .learning_rate = 0.1, .resume = true});
  EXPECT_FALSE(stored.contains("resume"));

  Example options;
  declared(options).inherit(stored, {"learning_rate"});
  EXPECT_EQ(options.depth, 7);
  EXPECT_EQ(options.learning_rate, 0.5);

  options.depth = 3;
  expect_refused([&] { declared(options).inherit(stored, {"depth"}); },
                 "--depth is 7 in the checkpoint");
}

TEST(Options, APositionalThatTakesSeveralGetsEachWordWhole) {
  Example example;
  OptionSet options = declared(example);
  std::vector<std::string> runs;
  options.add({.name = "run",
               .placeholder = "PATH...",
               .parse = [&](const std::string& text) { runs.push_back(text); },
               .text = [] { return ""; }});
  parse_command_line({.name = "report", .positional = {"run"}}, options,
                     {"a,b", "--depth", "3", " c", "--run", "d,", "--", "-e"});
  EXPECT_THAT(runs, ElementsAre("a,b", " c", "d,", "-e"));
  EXPECT_EQ(example.depth, 3);
}

TEST(Options, NumbersSurviveStorageExactly) {
  expect_property([](double rate) {
    RC_ASSERT(
        options_from<Example>(stored_values(Example{.learning_rate = rate / 7})).learning_rate ==
        rate / 7);
  });
}

TEST(Options, ValuesSetByAProgramAreCheckedToo) {
  Example options{.depth = 0};
  expect_refused([&] { declared(options).validate(); }, "--depth");
}

}  // namespace
}  // namespace dalle
