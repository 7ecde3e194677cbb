#pragma once

#include <map>
#include <string>

#include "core/files.h"
#include "runtime/tensor.h"

namespace dalle {

// The content of a safetensors file.
struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

// Atomically, and synced to the disk.
void write_safetensors(const fs::path& path, const TensorFile& content);

// The same, one tensor at a time and in any order.
class SafetensorsWriter {
 public:
  // The tensors of `layout` need only their shapes and types.
  SafetensorsWriter(const fs::path& path, const TensorFile& layout);

  void write(const std::string& name, const Tensor& tensor);
  // `metadata` must take no more room than the layout's.
  void commit(const std::map<std::string, std::string>& metadata);

 private:
  std::string header(const std::map<std::string, std::string>& metadata) const;

  const TensorFile& layout_;
  std::map<std::string, uint64_t> offsets_;
  uint64_t header_length_;
  AtomicFile file_;
};

// The tensors are views of the mapped file. Every size and offset is checked, and a bad one is an
// InputError.
TensorFile read_safetensors(const fs::path& path);
// The same for a file's bytes. Errors name `path`.
TensorFile view_safetensors(const Tensor& bytes, const fs::path& path);

// A file's bytes, read from the disk as they are touched.
Tensor map_file(const fs::path& path);

// "F32", "BF16" and so on.
std::string safetensors_type_name(torch::ScalarType type);

// The elements of a contiguous tensor on the CPU.
std::string_view raw_bytes(const Tensor& tensor);

}  // namespace dalle
