#include "core/launch.h"

#include <unistd.h>

#include "core/options.h"
#include "support/expectations.h"

namespace dalle {
namespace {

Launch launched_with(OptionValues variables) {
  return read_launch([&](const std::string& name) { return variables[name]; });
}

std::string place_of(const Launch& launch) {
  return concat(launch.rank, "/", launch.ranks, " local ", launch.local_rank, " at ",
                launch.address);
}

TEST(Launch, ReadsEachLaunchersVariables) {
  const Launch torchrun = launched_with({{"RANK", "5"},
                                         {"WORLD_SIZE", "8"},
                                         {"LOCAL_RANK", "1"},
                                         {"MASTER_ADDR", "head"},
                                         {"MASTER_PORT", "1234"},
                                         {"SLURM_STEP_NUM_TASKS", "2"},
                                         {"SLURM_LOCALID", "9"},
                                         {"SLURM_PROCID", "1"}});
  EXPECT_EQ(place_of(torchrun), "5/8 local 1 at head");
  EXPECT_EQ(torchrun.port, 1234);
  EXPECT_EQ(place_of(launched_with({{"OMPI_COMM_WORLD_SIZE", "2"},
                                    {"OMPI_COMM_WORLD_RANK", "1"},
                                    {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"},
                                    {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}})),
            "1/2 local 1 at 127.0.0.1");
  EXPECT_EQ(place_of(launched_with({{"SLURM_STEP_NUM_TASKS", "16"},
                                    {"SLURM_PROCID", "11"},
                                    {"SLURM_LOCALID", "3"},
                                    {"SLURM_STEP_NODELIST", "gpu[07-09,12],login"}})),
            "11/16 local 3 at gpu07");
}

TEST(Launch, KnowsThatASlurmStepSpansMachines) {
  EXPECT_EQ(launched_with({{"SLURM_STEP_NUM_TASKS", "16"},
                           {"SLURM_PROCID", "0"},
                           {"SLURM_STEP_NUM_NODES", "2"},
                           {"SLURM_STEP_NODELIST", "a,b"}})
                .local_ranks,
            8);
}

TEST(Launch, ABatchScriptsOwnProcessIsAlone) {
  EXPECT_EQ(launched_with({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}).ranks, 1);
}

TEST(Launch, OnlyTheTasksOfAStepWithATerminalAreItsRanks) {
  OptionValues step{{"SLURM_STEP_NUM_TASKS", "4"},
                    {"SLURM_PROCID", "0"},
                    {"SLURM_STEP_NODELIST", "n1"},
                    {"SLURM_PTY_PORT", "39259"},
                    {"SLURM_TASK_PID", std::to_string(getpid())}};
  EXPECT_EQ(launched_with(step).ranks, 4);
  step["SLURM_TASK_PID"] = std::to_string(1 << 30);  // not in this process's group
  EXPECT_EQ(launched_with(step).ranks, 1);
  step.erase("SLURM_PTY_PORT");
  EXPECT_EQ(launched_with(step).ranks, 4);
}

// As Slurm 22.05 and Open MPI 4.1 set them.
TEST(Launch, RanksThatMpirunStartsInAndOutOfASlurmStepMeet) {
  const OptionValues first{{"OMPI_COMM_WORLD_SIZE", "2"},
                           {"OMPI_COMM_WORLD_RANK", "0"},
                           {"OMPI_COMM_WORLD_LOCAL_SIZE", "1"},
                           {"PMIX_NAMESPACE", "425918465"},
                           {"SLURM_JOB_ID", "2"},
                           {"SLURM_JOB_NODELIST", "n[1-2]"}};
  OptionValues second{{"OMPI_COMM_WORLD_RANK", "1"},
                      {"SLURM_STEP_ID", "0"},
                      {"SLURM_STEP_NODELIST", "n2"},
                      {"SLURM_STEP_NUM_TASKS", "1"},
                      {"SLURM_PROCID", "0"}};
  second.insert(first.begin(), first.end());
  EXPECT_EQ(launched_with(first).address, "n1");
  EXPECT_EQ(launched_with(second).address, "n1");
  EXPECT_EQ(launched_with(first).port, launched_with(second).port);
}

TEST(Launch, TwoStepsOfAJobUseTwoPorts) {
  const auto port_of = [](const char* step) {
    return launched_with({{"SLURM_STEP_NUM_TASKS", "2"},
                          {"SLURM_PROCID", "0"},
                          {"SLURM_STEP_NODELIST", "n1"},
                          {"SLURM_STEP_ID", step}})
        .port;
  };
  EXPECT_NE(port_of("0"), port_of("1"));
}

TEST(Launch, RefusesVariablesThatDoNotFit) {
  expect_refused([] { launched_with({{"WORLD_SIZE", "2"}}); }, "RANK is not");
  expect_refused([] { launched_with({{"WORLD_SIZE", "2"}, {"RANK", "2"}}); }, "variable RANK");
  expect_refused([] { launched_with({{"WORLD_SIZE", "2"}, {"RANK", "1"}}); }, "MASTER_ADDR");
}

}  // namespace
}  // namespace dalle
