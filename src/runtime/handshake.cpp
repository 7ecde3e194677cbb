#include "runtime/handshake.h"

#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "core/strings.h"
#include "runtime/wait_reporter.h"

namespace dalle {
namespace {

std::string ticket_key(int64_t rank) {
  return concat("dalle/ticket_of/", rank);
}

std::string welcome_key(const std::string& ticket) {
  return "dalle/welcome/" + ticket;
}

}  // namespace

std::string Handshake::join(c10d::Store& store) {
  ticket_ = std::to_string(store.add("dalle/tickets", 1));
  store.set(ticket_key(launch_.rank), ticket_);
  prefix_ = launch_.rank == 0 ? "dalle/" + ticket_ : "";
  if (launch_.rank == 0) {
    store.set(prefix_ + "/ranks", std::to_string(launch_.ranks));
  }
  while (!(launch_.rank == 0 ? welcome_others(store) : answer_welcome(store))) {
    check_for_failure(store);
    // Once rank 0 is there, one rank speaks for each machine.
    if (is_report_due() && (prefix_.empty() || launch_.local_rank == 0)) {
      if (const std::vector<int64_t> missing = missing_ranks(store); !missing.empty()) {
        report(name_ranks(missing) + " to join");
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return prefix_;
}

void Handshake::check_for_failure(c10d::Store& store) const {
  // Rank 0 may be the store's host.
  const auto let_others_read = [] { std::this_thread::sleep_for(std::chrono::milliseconds(300)); };
  if (store.check({prefix_ + "/disagreement"})) {
    const std::string cause = store.get_to_str(prefix_ + "/disagreement");
    let_others_read();
    throw InputError(cause);
  }
  if (store.check({prefix_ + "/timeout"})) {
    throw std::runtime_error(store.get_to_str(prefix_ + "/timeout"));
  }
  if (in_milliseconds(since_start_.seconds()) > timeout_) {
    const std::string cause = name_ranks(missing_ranks(store)) + " never came";
    if (launch_.rank == 0) {
      store.set(prefix_ + "/timeout", cause);
      let_others_read();
    }
    throw std::runtime_error(cause);
  }
}

// A ticket of an earlier attempt gets an answer that nobody reads, until a new one replaces it.
bool Handshake::welcome_others(c10d::Store& store) {
  const std::vector<int64_t> missing = missing_ranks(store);
  for (const int64_t rank : missing) {
    if (store.check({ticket_key(rank)})) {
      store.set(welcome_key(store.get_to_str(ticket_key(rank))), prefix_);
    }
  }
  if (missing.empty()) {
    store.set(prefix_ + "/all_joined", ticket_);
  }
  return missing.empty();
}

// Rank 0 may restart meanwhile, and answer again.
bool Handshake::answer_welcome(c10d::Store& store) {
  if (!store.check({welcome_key(ticket_)})) {
    return false;
  }
  prefix_ = store.get_to_str(welcome_key(ticket_));
  if (const std::string ranks = store.get_to_str(prefix_ + "/ranks");
      ranks != std::to_string(launch_.ranks)) {
    store.set(prefix_ + "/disagreement",
              concat(launch_.ranks_variable, " is ", launch_.ranks, " on rank ", launch_.rank,
                     ", but rank 0 is one of ", ranks, " ranks. Start them all with one number."));
    return false;
  }
  store.set(concat(prefix_, "/joined/", launch_.rank), ticket_);
  return store.check({prefix_ + "/all_joined"});
}

std::vector<int64_t> Handshake::missing_ranks(c10d::Store& store) const {
  if (prefix_.empty()) {
    return {0};
  }
  std::vector<int64_t> missing;
  for (int rank = 1; rank < launch_.ranks; ++rank) {
    // One that has joined may have been restarted since.
    if (const std::string key = concat(prefix_, "/joined/", rank);
        !store.check({key}) || store.get(key) != store.get(ticket_key(rank))) {
      missing.push_back(rank);
    }
  }
  return missing;
}

void Handshake::report_missing_store() {
  if (is_report_due()) {
    report(launch_.launcher_listens ? "the launcher to listen" : "rank 0 to listen");
  }
}

bool Handshake::is_report_due() {
  constexpr double kInterval = 60;
  const bool is_due = since_start_.seconds() >= next_report_;
  next_report_ += is_due ? kInterval : 0;
  return is_due;
}

void Handshake::report(const std::string& awaited) const {
  log::notice(concat("Rank ", launch_.rank, " is waiting for ", awaited, " at ", launch_.address,
                     ":", launch_.port, ", because ", launch_.ranks_variable, " is ", launch_.ranks,
                     ". To train without other ranks, set WORLD_SIZE=1 RANK=0."));
}

}  // namespace dalle
