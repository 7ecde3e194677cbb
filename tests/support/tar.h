#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <string>
#include <vector>

namespace dalle {

using TarEntries = std::vector<std::pair<std::string, std::string>>;  // name, content

inline std::string tar_bytes(const TarEntries& entries, const char* format = "paxr") {
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  archive_write_set_format_by_name(tar.get(), format);
  archive_write_set_bytes_per_block(tar.get(), 0);
  const auto append = [](archive* /*unused*/, void* out, const void* data, size_t size) {
    static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  archive_write_open(tar.get(), &bytes, nullptr, append, nullptr);
  for (const auto& [name, content] : entries) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), std::ssize(content));
    archive_write_header(tar.get(), entry.get());
    archive_write_data(tar.get(), content.data(), content.size());
  }
  archive_write_close(tar.get());
  return bytes;
}

}  // namespace dalle
