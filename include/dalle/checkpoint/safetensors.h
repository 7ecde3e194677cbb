#pragma once

#include <torch/types.h>

#include <filesystem>
#include <map>
#include <string>

namespace dalle {

// The content of a safetensors file.
struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, torch::Tensor> tensors;
};

// Atomically, and synced to the disk.
void write_safetensors(const std::filesystem::path& path, const TensorFile& content);

// The tensors are views of the mapped file. Every size and offset is checked, and a bad one is an
// InputError.
TensorFile read_safetensors(const std::filesystem::path& path);
// The same for a file's bytes. Errors name `path`.
TensorFile view_safetensors(const torch::Tensor& bytes, const std::filesystem::path& path);

// A file's bytes, read from the disk as they are touched.
torch::Tensor map_file(const std::filesystem::path& path);

// "F32", "BF16" and so on.
std::string safetensors_type_name(torch::ScalarType type);

// The elements of a contiguous tensor on the CPU.
std::string_view raw_bytes(const torch::Tensor& tensor);

}  // namespace dalle
