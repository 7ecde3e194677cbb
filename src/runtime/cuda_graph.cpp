#include "dalle/runtime/cuda_graph.h"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/ScopeExit.h>

#include <stdexcept>

#ifdef DALLE_HAS_CUDA_HEADERS
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace dalle {

#ifdef DALLE_HAS_CUDA_HEADERS

namespace {

// When a call has spoilt the recording, capture_end throws before it tells the allocator, which
// would then never free its cache again.
void abandon(at::cuda::CUDAGraph& graph, c10::Device device, at::cuda::MempoolId_t pool) {
  try {
    graph.capture_end();
  } catch (const c10::Error&) {
    c10::cuda::CUDACachingAllocator::endAllocateToPool(device.index(), pool);
  }
}

}  // namespace

Work record_cuda_graph(c10::Device device, const Work& work) {
  // The default stream cannot be recorded.
  const c10::impl::VirtualGuardImpl gpu(device.type());
  const c10::Stream side = gpu.getStreamFromGlobalPool(device);
  gpu.getStream(device).synchronize();
  const c10::StreamGuard on_side(side);
  work();  // cuBLAS allocates at its first call on a stream, which a recording forbids
  side.synchronize();
  // A recording cannot reclaim cached memory, such as that of earlier recordings.
  c10::cuda::CUDACachingAllocator::emptyCache();

  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  const at::cuda::MempoolId_t pool = at::cuda::graph_pool_handle();
  graph->capture_begin(pool, cudaStreamCaptureModeThreadLocal);  // the loader's threads go on
  try {
    work();
  } catch (...) {
    abandon(*graph, side.device(), pool);
    throw;
  }
  graph->capture_end();
  return [graph] { graph->replay(); };
}

void run_without_waiting(const Work& work) {
  c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_ERROR);
  const auto restore = c10::make_scope_exit(
      [] { c10::cuda::warning_state().set_sync_debug_mode(c10::cuda::SyncDebugMode::L_DISABLED); });
  work();
}

#else

constexpr const char* kAbsent = "this build had no nvcc";

Work record_cuda_graph(c10::Device /*device*/, const Work& /*work*/) {
  throw std::runtime_error(kAbsent);
}

void run_without_waiting(const Work& /*work*/) {
  throw std::runtime_error(kAbsent);
}

#endif

}  // namespace dalle
