// How a run ends when a rank, the disk or a number fails.

#include <csignal>
#include <fstream>
#include <ranges>

#include "train/several_ranks.h"
#include "train/two_ranks.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t kEndless = 100'000'000;

fs::path proc(pid_t process) {
  return fs::path("/proc") / std::to_string(process);
}

// In the order of their ranks.
std::vector<pid_t> ranks_of(const Process& launcher) {
  std::map<std::string, pid_t> by_rank;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    std::ifstream stat(entry.path() / "stat");
    pid_t own = 0;
    pid_t parent = 0;
    if (std::string name, state;
        stat >> own >> name >> state >> parent && parent == launcher.id()) {
      std::ifstream variables(entry.path() / "environ");
      for (std::string variable; std::getline(variables, variable, '\0');) {
        if (variable.starts_with("RANK=")) {
          by_rank[variable] = own;
        }
      }
    }
  }
  std::vector<pid_t> ranks;
  std::ranges::copy(by_rank | std::views::values, std::back_inserter(ranks));
  return ranks;
}

// As /proc/net/tcp writes them, without the ports.
std::vector<std::string> listening_addresses(pid_t process) {
  std::set<std::string> sockets;
  for (const fs::directory_entry& entry : fs::directory_iterator(proc(process) / "fd")) {
    std::error_code closed;
    sockets.insert(fs::read_symlink(entry.path(), closed));
  }
  std::vector<std::string> addresses;
  for (const char* table : {"net/tcp", "net/tcp6"}) {
    std::ifstream rows(proc(process) / table);
    for (std::string row; std::getline(rows, row);) {
      const std::vector<std::string> cells = split(row, " ");
      if (cells.at(3) == "0A" && sockets.contains(concat("socket:[", cells.at(9), "]"))) {
        addresses.push_back(split(cells[1], ":")[0]);
      }
    }
  }
  return addresses;
}

class Failures : public SeveralRanks {
 protected:
  Words tokenizer(int64_t steps) const { return command("train_vae", vae_options("", steps)); }

  std::unique_ptr<Process> running(const std::string& flags) const {
    auto launcher = start(tokenizer(kEndless), "run", flags);
    launcher->wait_for_output("step 3/");
    return launcher;
  }

  // No file can then grow to a checkpoint's size.
  static Words on_a_small_disk(Words command) {
    command.insert(command.begin(), {"/bin/sh", "-c", R"(ulimit -f 32 && exec "$0" "$@")"});
    return command;
  }
};

TEST_F(Failures, AKilledRankEndsTheOthersAndRankZeroSaves) {
  const auto launcher = running("--processes 3");
  kill(ranks_of(*launcher).at(1), SIGKILL);
  EXPECT_EQ(launcher->wait(), 1);
  EXPECT_THAT(launcher->output(), AllOf(HasSubstr("rank 1 was killed by signal 9"),
                                        HasSubstr("another rank has crashed")));
  EXPECT_GE(saved_step("run/vae.safetensors"), 3);
}

TEST_F(Failures, AStoppedRankEndsTheOthersAfterTheTimeout) {
  const auto launcher = running("--processes 2 --rank_timeout 15");
  kill(ranks_of(*launcher).at(1), SIGSTOP);
  EXPECT_EQ(launcher->wait(), 1);
  EXPECT_THAT(launcher->output(), AllOf(HasSubstr("stalled: no answer within --rank_timeout 15"),
                                        HasSubstr("Waiting for rank 1: still computing"),
                                        HasSubstr("rank 1 is not responding")));
  EXPECT_GE(saved_step("run/vae.safetensors"), 3);
}

TEST_F(Failures, ASignalToAnyRankSavesAndEndsAll) {
  const auto launcher = running("--processes 2 --shard_optimizer");
  kill(ranks_of(*launcher).at(1), SIGTERM);
  EXPECT_EQ(launcher->wait(), 128 + SIGTERM) << launcher->output();
  EXPECT_EQ(saved_step("run/vae.safetensors"), logged("run", "vae").back()["step"]);
}

TEST_F(Failures, SlurmsWarningSignalSavesAndEndsARun) {
  const auto launcher = running("--processes 2");
  launcher->signal(SIGUSR1);
  EXPECT_EQ(launcher->wait(), 128 + SIGUSR1) << launcher->output();
  EXPECT_EQ(saved_step("run/vae.safetensors"), logged("run", "vae").back()["step"]);
}

TEST_F(Failures, RanksListenOnLoopbackAndDieWithTheirLauncherAndItsLock) {
  const auto launcher = running("--processes 2 --save_every_n_steps 1");
  std::vector<pid_t> processes = ranks_of(*launcher);
  ASSERT_EQ(processes.size(), 2U);
  processes.push_back(launcher->id());
  for (const pid_t process : processes) {
    EXPECT_THAT(listening_addresses(process),
                AllOf(testing::Not(testing::IsEmpty()), testing::Each("0100007F")));
  }
  EXPECT_THAT(finish(tokenizer(1), "run", "--resume --processes 2", 2),
              HasSubstr("another train_vae is running"));
  launcher->signal(SIGKILL);
  launcher->wait();
  EXPECT_THAT(finish(tokenizer(1), "run", "--resume"), HasSubstr("already at step"));
}

TEST_F(Failures, RanksWithOtherFlagsAreRefused) {
  const LoopbackRendezvousStore place;
  std::vector<std::unique_ptr<Process>> ranks;
  for (const int rank : {0, 1}) {
    Words words = tokenizer(5);
    words.insert(words.begin(),
                 {"/usr/bin/env", concat("RANK=", rank), "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1",
                  concat("MASTER_PORT=", place.port()), "TORCHELASTIC_USE_AGENT_STORE=True"});
    ranks.push_back(start(words, "run", concat("--ga_steps ", rank + 1)));
  }
  for (const auto& rank : ranks) {
    EXPECT_EQ(rank->wait(), 2);
    EXPECT_THAT(rank->output(), HasSubstr("rank 0 has ga_steps '1', but rank 1 has ga_steps '2'"));
  }
}

TEST_F(Failures, ABatchSmallerThanTheRankCountIsRefused) {
  EXPECT_THAT(finish(tokenizer(1), "run", "--processes 2 --batch_size 1", 2),
              HasSubstr("cannot be split across 2 ranks"));
}

TEST_F(Failures, AFullDiskLeavesTheLastCheckpointWholeAndSaysSo) {
  finish(tokenizer(2), "run", "");
  const std::string good = contents(scratch_ / "run/vae.safetensors");
  for (const char* flags : {"--max_steps 4", "--save_every_n_steps 2 --processes 2"}) {
    EXPECT_THAT(finish(on_a_small_disk(tokenizer(kEndless)), "run", concat("--resume ", flags), 1),
                AllOf(HasSubstr("File too large"), HasSubstr("is intact, at step 2")));
    EXPECT_TRUE(contents(scratch_ / "run/vae.safetensors") == good);
    EXPECT_FALSE(fs::exists(scratch_ / "run/vae.safetensors.partial"));
  }
}

TEST_F(Failures, ARunOutlivesASaveThatFails) {
  const auto trainer = running("--save_every_n_steps 100");
  const fs::path obstacle = scratch_ / "run/vae.safetensors.partial";
  for (std::error_code being_written; !fs::create_directory(obstacle, being_written);) {
  }
  trainer->wait_for_output("is not saved");
  fs::remove(obstacle);
  trainer->signal(SIGINT);
  EXPECT_EQ(trainer->wait(), 128 + SIGINT) << trainer->output();
  EXPECT_EQ(saved_step("run/vae.safetensors"), logged("run", "vae").back()["step"]);
}

TEST_F(Failures, AFlippedByteIsRefusedAndNotOverwritten) {
  const TrainVaeOptions options = vae_options("run", 2);
  std::string bytes = contents(train_vae(options).checkpoint);
  bytes[bytes.size() - 100] ^= 1;
  scratch_.write("run/vae.safetensors", bytes);
  EXPECT_THAT(finish(tokenizer(4), "run", "--resume --processes 2", 2), HasSubstr("checksum"));
  EXPECT_TRUE(contents(scratch_ / "run/vae.safetensors") == bytes);
}

// Pulls one weight towards 0, but for what `spoil` does to the loss or the weight.
class SpoiledTask : public Task {
 public:
  using Spoil = std::function<double(int64_t step, const torch::Tensor& bystander)>;

  explicit SpoiledTask(Spoil spoil)
      : spoil_(std::move(spoil)),
        weight_(model_.register_parameter("weight", torch::ones(1))),
        bystander_(model_.register_parameter("bystander", torch::ones(1))) {}

  const torch::nn::Module& trained_model() const override { return model_; }
  LoaderSettings training_settings() const override { return {.image_size = 4}; }
  TaskLoss loss(const Batch& /*batch*/, int64_t step, const NoiseKey& /*noise*/) override {
    return {.total = weight_.square().sum() * spoil_(step, bystander_.detach())};
  }
  Metrics evaluate(const fs::path& /*preview*/) override { return {}; }
  void save(Checkpoint& checkpoint) const override { checkpoint.put_module("model.", model_); }

 private:
  Spoil spoil_;
  torch::nn::Module model_;
  torch::Tensor weight_;
  torch::Tensor bystander_;
};

class InjectedNan : public Failures {
 protected:
  void train_spoiled(const SpoiledTask::Spoil& spoil, const OptionValues& values) const {
    TrainOptions options = vae_options("run", 200).training;
    declared(options).assign(values);
    const RunFolder folder(options.output_dir, CheckpointKind::kVae);
    TrainingData samples({.path = data()}, options, folder);
    SpoiledTask task(spoil);
    train(task, samples, folder, {.options = options});
  }
};

TEST_F(InjectedNan, SkipsAndCountsItsStep) {
  train_spoiled([](int64_t step, const auto&) { return step == 3 || step == 7 ? NAN : 1; },
                {{"max_steps", "10"}});
  EXPECT_THAT(series("run", "vae", "skipped_steps"),
              testing::ElementsAre(0, 0, 0, 1, 1, 1, 1, 2, 2, 2));
  // Adam moves it by the rate at each step that counts.
  EXPECT_NEAR(
      Checkpoint::read(scratch_ / "run/vae.safetensors").tensor("model.weight").item<double>(),
      1 - 8 * 1e-3, 1e-5);
}

TEST_F(InjectedNan, ManyInARowStopEvenARunThatNeverLogs) {
  int64_t last_step = 0;
  const auto spoil = [&](int64_t step, const auto&) {
    last_step = step;
    return step >= 25 ? NAN : 1;
  };
  EXPECT_THAT([&] { train_spoiled(spoil, {{"save_every_n_steps", "10"}, {"log_every", "1000"}}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("--resume from step 20")));
  EXPECT_EQ(last_step, 79);
  EXPECT_EQ(saved_step("run/vae.safetensors"), 20);
}

TEST_F(InjectedNan, InAWeightNeverReplacesTheGoodCheckpoint) {
  const auto spoil = [](int64_t step, const torch::Tensor& bystander) {
    bystander.fill_(step >= 15 ? NAN : 1);
    return 1;
  };
  EXPECT_THAT([&] { train_spoiled(spoil, {{"save_every_n_steps", "10"}, {"max_steps", "30"}}); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("--resume from step 10")));
  EXPECT_EQ(saved_step("run/vae.safetensors"), 10);
  EXPECT_EQ(saved_step("run/logs/vae/diverged.safetensors"), 30);
}

// Gives up in its fourth step, in the method of that name.
class QuittingTask final : public SpoiledTask {
 public:
  explicit QuittingTask(std::string method)
      : SpoiledTask([this](int64_t step, const auto&) {
          pass("loss", step);
          return 1;
        }),
        method_(std::move(method)) {}

  void prepare_update(int64_t step) override { pass("prepare_update", step); }
  void finish_step(int64_t step) override { pass("finish_step", step); }

 private:
  void pass(const std::string& method, int64_t step) const {
    if (method == method_ && step == 3) {
      throw std::logic_error("gave up");
    }
  }

  std::string method_;
};

TEST_F(Failures, RankZeroSavesAWholeStepWhereverAnotherIsLost) {
  const std::map<std::string, int> whole_steps{
      {"loss", 3}, {"prepare_update", 3}, {"finish_step", 4}};
  for (const auto& [method, steps] : whole_steps) {
    const TrainOptions options = vae_options(method, 10).training;
    const RunFolder folder(options.output_dir, CheckpointKind::kVae);
    on_two_ranks([&options, &folder, &quits_in = method, this](const Ranks& ranks) {
      TrainingData samples({.path = data(), .ranks = &ranks}, options, folder);
      QuittingTask task(ranks.is_rank_zero() ? "" : quits_in);
      const auto run = [&] { train(task, samples, folder, {.options = options, .ranks = &ranks}); };
      EXPECT_THAT(run, testing::ThrowsMessage<std::exception>(
                           HasSubstr(ranks.is_rank_zero() ? "another rank" : "gave up")));
    });
    EXPECT_EQ(saved_step(method + "/vae.safetensors"), steps) << method;
    EXPECT_NEAR(Checkpoint::read(folder.checkpoint_path()).tensor("model.weight").item<double>(),
                1 - steps * 1e-3, 1e-5);
  }
}

}  // namespace
}  // namespace dalle
