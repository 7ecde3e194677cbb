#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "core/launch.h"

// How c10d's store and backends are set up.
namespace dalle {

using Store = c10::intrusive_ptr<c10d::Store>;
using Backend = c10::intrusive_ptr<c10d::Backend>;
using Milliseconds = std::chrono::milliseconds;

inline Milliseconds in_milliseconds(double seconds) {
  return std::chrono::ceil<Milliseconds>(std::chrono::duration<double>(seconds));
}

// The rendezvous store, through which the ranks find each other. Returns when all have joined it.
Store open_store(const Launch& launch, Milliseconds timeout);
Backend connect_gloo(const Store& store, const Launch& launch, Milliseconds timeout);
// For a group of some of the ranks of `launch`.
Backend connect_gloo(const Store& store, const Launch& launch, Milliseconds timeout,
                     const Launch& group);
// Null in a build that had no NCCL headers.
Backend connect_nccl(const Store& store, const Launch& launch, Milliseconds timeout);

}  // namespace dalle
