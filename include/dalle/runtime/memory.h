#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace dalle {

// What this machine's processes can have at most: its memory and swap, or their container's limit.
int64_t host_memory_bytes();

// "350 MB" or "1.25 GB", in powers of 1000.
std::string format_bytes(double bytes);

// An InputError if `what` needs more than host_memory_bytes. The message ends with `remedy`.
void require_memory(double bytes, std::string_view what, std::string_view remedy);

// Of this process, now.
int64_t resident_bytes();

// The most that the CPU tensors which `work` makes on this thread hold at one time.
int64_t peak_tensor_bytes(const std::function<void()>& work);

}  // namespace dalle
