#include "banks.h"

#include <algorithm>
#include <array>
#include <set>

namespace dalle::gpu::emulation {
namespace {

constexpr int kBanks = 32;
constexpr int kWordBytes = 4;

BankCounter*& current_counter() {
  static thread_local BankCounter* counter = nullptr;
  return counter;
}

// Lanes that name the same word are served together.
int count_turns(std::span<const std::vector<SharedAccess>> lanes, size_t instruction) {
  std::array<std::set<int>, kBanks> words_by_bank;
  for (const std::vector<SharedAccess>& lane : lanes) {
    const auto [offset, bytes] = lane.at(instruction);
    for (int word = offset / kWordBytes; word < (offset + bytes) / kWordBytes; ++word) {
      words_by_bank[word % kBanks].insert(word);
    }
  }
  return static_cast<int>(std::ranges::max(words_by_bank, {}, &std::set<int>::size).size());
}

}  // namespace

BankCounter::BankCounter() {
  current_counter() = this;
}

BankCounter::~BankCounter() {
  current_counter() = nullptr;
}

BankCounter* BankCounter::current() {
  return current_counter();
}

void BankCounter::count(std::span<const std::vector<SharedAccess>, kWarpSize> lanes) {
  for (size_t instruction = 0; instruction < lanes[0].size(); ++instruction) {
    const int together = kBanks * kWordBytes / lanes[0][instruction].bytes;
    for (int first = 0; first < kWarpSize; first += together) {
      ++requests;
      conflicts += count_turns(lanes.subspan(first, together), instruction) - 1;
    }
  }
}

}  // namespace dalle::gpu::emulation
