#pragma once

#include <cstdint>
#include <functional>

namespace dalle {

// Shares [0, count) among LibTorch's own threads, one range each, and waits for them.
void parallel_ranges(int64_t count, const std::function<void(int64_t begin, int64_t end)>& work);

}  // namespace dalle
