#include "checkpoint/safetensors.h"

#include <c10/util/safe_numerics.h>
#include <nlohmann/json.hpp>

#include <bit>
#include <cstring>
#include <fstream>

#include "core/files.h"
#include "core/json_depth.h"
#include "core/options.h"

namespace dalle {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr size_t kMaxTensors = 100'000;
constexpr std::string_view kMetadataKey = "__metadata__";

const Choices<torch::ScalarType>& type_names() {
  static const Choices<torch::ScalarType> names{{"F64", torch::kDouble}, {"F32", torch::kFloat},
                                                {"F16", torch::kHalf},   {"BF16", torch::kBFloat16},
                                                {"I64", torch::kLong},   {"I32", torch::kInt},
                                                {"I16", torch::kShort},  {"I8", torch::kChar},
                                                {"U8", torch::kByte},    {"BOOL", torch::kBool}};
  return names;
}

uint64_t read_header_length(std::string_view bytes, const fs::path& path) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError(path, " is only a Git LFS pointer to a checkpoint. Run git lfs pull.");
  }
  uint64_t length = kMaxHeaderBytes + 1;
  if (bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{') {
    std::memcpy(&length, bytes.data(), kLengthBytes);
  }
  if (length > kMaxHeaderBytes) {
    throw InputError(
        path, bytes.empty() ? " is empty" : " is not a safetensors checkpoint, nor a PyTorch one");
  }
  if (kLengthBytes + length > bytes.size()) {
    throw InputError(path, " is damaged: it is truncated within its header. Copy it again.");
  }
  return length;
}

Tensor view_tensor(const std::string& name, const json& entry, const Tensor& data) {
  const auto type = std::ranges::find(type_names(), entry.at("dtype").get<std::string>(),
                                      &Choices<torch::ScalarType>::value_type::first);
  if (type == type_names().end()) {
    throw InputError("'", name, "' has the unknown type ", entry.at("dtype"));
  }
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<int64_t, int64_t>>();
  const auto element_size = static_cast<int64_t>(c10::elementSize(type->second));
  int64_t bytes = element_size;
  const bool bad_shape = std::ranges::any_of(
      shape, [&](int64_t size) { return size < 0 || c10::mul_overflows(bytes, size, &bytes); });
  if (bad_shape || begin < 0 || end < begin || end - begin != bytes) {
    throw InputError("the shape and the offsets of '", name, "' disagree");
  }
  if (end > data.numel()) {
    throw InputError("it is truncated within '", name, "'");
  }
  const Tensor raw = data.slice(0, begin, end);
  const bool aligned = raw.storage_offset() % element_size == 0;
  return (aligned ? raw : raw.clone()).view(type->second).view(shape);
}

TensorFile view_content(const Tensor& file, int64_t header_length) {
  const json header =
      json::parse(shallow_json(raw_bytes(file.narrow(0, kLengthBytes, header_length))));
  if (header.size() - header.count(kMetadataKey) > kMaxTensors) {
    throw InputError("its header lists more than the limit of ", kMaxTensors, " tensors");
  }
  const Tensor data = file.slice(0, header_length + static_cast<int64_t>(kLengthBytes));
  TensorFile content;
  uint64_t claimed = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) {
      entry.get_to(content.metadata);
    } else {
      claimed +=
          content.tensors.emplace(name, view_tensor(name, entry, data)).first->second.nbytes();
    }
    if (claimed > data.nbytes()) {
      throw InputError("its tensors overlap");
    }
  }
  if (claimed < data.nbytes()) {
    throw InputError(data.nbytes() - claimed, " bytes belong to no tensor");
  }
  return content;
}

// Wide elements go first, after a header padded to 8 bytes, so that every tensor is aligned.
std::map<std::string, uint64_t> place_tensors(const TensorFile& content) {
  std::vector<std::pair<std::string, Tensor>> tensors(content.tensors.begin(),
                                                      content.tensors.end());
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const auto& entry) { return entry.second.element_size(); });
  std::map<std::string, uint64_t> offsets;
  for (uint64_t offset = 0; const auto& [name, tensor] : tensors) {
    offsets[name] = offset;
    offset += tensor.nbytes();
  }
  return offsets;
}

}  // namespace

std::string safetensors_type_name(torch::ScalarType type) {
  return choice_name(type_names(), type);
}

std::string_view raw_bytes(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous(),
              "raw_bytes: expected a contiguous CPU tensor");
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

SafetensorsWriter::SafetensorsWriter(const fs::path& path, const TensorFile& layout)
    : layout_(layout),
      offsets_(place_tensors(layout)),
      header_length_((header(layout.metadata).size() + 7) / 8 * 8),
      file_(path, Durability::kSynced) {
  if (header_length_ > kMaxHeaderBytes || offsets_.size() > kMaxTensors) {
    throw InputError("cannot write ", path, ": it has ", offsets_.size(),
                     " tensors and a header of ", header_length_, " bytes, and the limits are ",
                     kMaxTensors, " and ", kMaxHeaderBytes,
                     ". Use fewer layers, or a smaller text tokenizer.");
  }
}

std::string SafetensorsWriter::header(const std::map<std::string, std::string>& metadata) const {
  json entries = {{kMetadataKey, metadata}};
  for (const auto& [name, tensor] : layout_.tensors) {
    const uint64_t offset = offsets_.at(name);
    entries[name] = {{"dtype", safetensors_type_name(tensor.scalar_type())},
                     {"shape", tensor.sizes().vec()},
                     {"data_offsets", {offset, offset + tensor.nbytes()}}};
  }
  return entries.dump();
}

void SafetensorsWriter::write(const std::string& name, const Tensor& tensor) {
  TORCH_CHECK(tensor.nbytes() == layout_.tensors.at(name).nbytes(), "safetensors: '", name,
              "' does not have the size that was announced");
  file_.seek(kLengthBytes + header_length_ + offsets_.at(name));
  file_.write(raw_bytes(tensor.cpu().contiguous()));
}

void SafetensorsWriter::commit(const std::map<std::string, std::string>& metadata) {
  std::string text = header(metadata);
  TORCH_CHECK(text.size() <= header_length_, "safetensors: the metadata has grown");
  text.resize(header_length_, ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(header_length_);
  file_.seek(0);
  file_.write({length.data(), length.size()});
  file_.write(text);
  file_.commit();
}

void write_safetensors(const fs::path& path, const TensorFile& content) {
  SafetensorsWriter writer(path, content);
  for (const auto& [name, tensor] : content.tensors) {
    writer.write(name, tensor);
  }
  writer.commit(content.metadata);
}

Tensor map_file(const fs::path& path) {
  const auto size = static_cast<int64_t>(regular_file_size(path));
  if (!std::ifstream(path)) {
    throw InputError("cannot read ", path, ": ", std::generic_category().message(errno));
  }
  return size == 0 ? torch::empty(0, torch::kByte)
                   : torch::from_file(path.string(), /*shared=*/false, size, torch::kByte);
}

TensorFile read_safetensors(const fs::path& path) {
  return view_safetensors(map_file(path), path);
}

TensorFile view_safetensors(const Tensor& bytes, const fs::path& path) {
  const auto header_length = static_cast<int64_t>(read_header_length(raw_bytes(bytes), path));
  try {
    return view_content(bytes, header_length);
  } catch (const json::exception&) {
    throw InputError(path, " is damaged: its header cannot be read. Copy it again.");
  } catch (const InputError& error) {
    throw InputError(path, " is damaged: ", error.what(), ". Copy it again.");
  }
}

}  // namespace dalle
