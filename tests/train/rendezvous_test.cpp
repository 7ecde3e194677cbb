// Ranks that another launcher starts find each other, or say for whom they are waiting.

#include <csignal>

#include "runtime/ranks.h"
#include "runtime/wait_reporter.h"
#include "support/shell_run.h"

namespace dalle {
namespace {

using testing::HasSubstr;

class Rendezvous : public ShellRun {
 protected:
  std::unique_ptr<Process> start_rank(int rank, int ranks, const std::string& more = "",
                                      int timeout = 50) const {
    return start(
        "exec env RANK=", rank, " WORLD_SIZE=", ranks,
        " MASTER_ADDR=127.0.0.1 TORCHELASTIC_USE_AGENT_STORE=True MASTER_PORT=", store_.port(), " ",
        more, " ", kVae, "--resume --max_steps 2 --rank_timeout ", timeout);
  }

 private:
  LoopbackRendezvousStore store_;
};

TEST_F(Rendezvous, RanksMeetAgainWhateverTheirAgentsHaveCounted) {
  for (const auto& [first, second] : {std::pair{0, 0}, {1, 0}, {1, 2}}) {
    const auto follower = start_rank(1, 2, concat("TORCHELASTIC_RESTART_COUNT=", second));
    const auto leader = start_rank(0, 2, concat("TORCHELASTIC_RESTART_COUNT=", first));
    EXPECT_EQ(leader->wait(), 0) << leader->output();
    EXPECT_EQ(follower->wait(), 0) << follower->output();
  }
}

TEST_F(Rendezvous, RanksSayWhoIsMissingAndOutliveARestartOfOne) {
  auto second = start_rank(1, 3);
  second->wait_for_output("Rank 1 is waiting for rank 0 to join at 127.0.0.1:");
  const auto first = start_rank(0, 3);
  first->wait_for_output("Rank 0 is waiting for rank 2 to join");
  EXPECT_THAT(first->output(), HasSubstr("because WORLD_SIZE is 3"));

  second->signal(SIGKILL);
  second->wait();
  second = start_rank(1, 3);
  second->wait_for_output("Rank 1 is waiting for rank 2");
  const auto third = start_rank(2, 3);
  for (Process* rank : {first.get(), second.get(), third.get()}) {
    EXPECT_EQ(rank->wait(), 0) << rank->output();
  }
}

TEST_F(Rendezvous, EveryRankNamesTheOneThatNeverCame) {
  const auto patient = start_rank(1, 3);
  patient->wait_for_output("is waiting for rank 0");
  const auto first = start_rank(0, 3, "", /*timeout=*/4);
  for (Process* rank : {first.get(), patient.get()}) {
    EXPECT_EQ(rank->wait(), 1);
    EXPECT_THAT(rank->output(), HasSubstr("rank 2 never came"));
  }
}

TEST_F(Rendezvous, RanksThatDisagreeOnTheirNumberSaySo) {
  const auto first = start_rank(0, 2);
  const auto second = start_rank(1, 3);
  for (Process* rank : {first.get(), second.get()}) {
    EXPECT_EQ(rank->wait(), 2);
    EXPECT_THAT(rank->output(), HasSubstr("WORLD_SIZE is 3 on rank 1, but rank 0 is one of 2"));
  }
}

TEST_F(Rendezvous, ALoneSlurmTaskNamesTheOthersAndItsAdviceWorks) {
  const std::string step =
      "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_STEP_NODELIST=127.0.0.1 SLURM_JOB_ID=$$ ";
  EXPECT_THAT(
      fails(1, step, kVae, "--rank_timeout 5"),
      testing::AllOf(HasSubstr("waiting for ranks 1-3 to join"),
                     HasSubstr("SLURM_STEP_NUM_TASKS is 4"), HasSubstr("set WORLD_SIZE=1 RANK=0"),
                     HasSubstr("ranks 1-3 never came")));
  run(step, "WORLD_SIZE=1 RANK=0 ", kVae, "--max_steps 1");
}

TEST(NameRanks, JoinsRuns) {
  EXPECT_EQ(name_ranks({3}), "rank 3");
  EXPECT_EQ(name_ranks({0, 1, 2, 5, 7, 8}), "ranks 0-2, 5, 7-8");
}

}  // namespace
}  // namespace dalle
