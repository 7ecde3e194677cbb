#include "backends.h"

#ifdef USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

namespace dalle {

#ifdef USE_C10D_NCCL

Backend connect_nccl(const Store& store, const Launch& launch, Milliseconds timeout) {
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(
      c10::make_intrusive<c10d::PrefixStore>("nccl", store), launch.rank, launch.ranks, options);
}

#else

Backend connect_nccl(const Store& /*store*/, const Launch& /*launch*/, Milliseconds /*timeout*/) {
  return {};
}

#endif

}  // namespace dalle
