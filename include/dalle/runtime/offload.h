#pragma once

#include <torch/types.h>

#include <filesystem>

// Room for tensors outside a device's own memory: pinned host memory for a GPU, and for the CPU a
// nameless file, which the system keeps in memory only while there is room.
namespace dalle {

// Zeros. The file goes in `folder`, and it is a WriteError if the disk cannot hold it.
torch::Tensor offloaded_zeros(at::IntArrayRef shape, const torch::TensorOptions& options,
                              const std::filesystem::path& folder);

// Gives the memory that reading such a tensor took back to the system. Its values stay.
void release_offloaded(const torch::Tensor& tensor);

}  // namespace dalle
