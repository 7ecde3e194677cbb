#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/filesystem.h"

namespace dalle {

// Owns an open file descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// The size of a regular file. Anything else is an InputError.
uint64_t regular_file_size(const fs::path& path);

// The whole file. An InputError if it cannot be read or is larger than `max_bytes`.
std::string read_file(const fs::path& path, uint64_t max_bytes);

// Creates the folder if needed. An InputError unless files can be made in it.
void require_writable_folder(const fs::path& folder);
// The same for the folder that `file` is to be in.
void require_writable_parent(const fs::path& file);
// The same, and it must hold nothing. The error tells the user to change `flag`.
void require_empty_folder(const fs::path& folder, std::string_view flag);

// Whether a file must also outlive a power cut, which costs a wait for the disk.
enum class Durability : uint8_t { kBuffered, kSynced };

// Writes beside `path` and renames on commit, so `path` is always the old file or the whole new
// one.
class AtomicFile {
 public:
  AtomicFile(fs::path path, Durability durability);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  // The next write goes there.
  void seek(uint64_t offset);
  void commit();

 private:
  [[noreturn]] void fail() const;

  fs::path path_;
  fs::path partial_path_;
  Durability durability_;
  FileDescriptor file_;
  bool committed_ = false;
};

// A file that is only appended to.
class GrowingFile {
 public:
  // Keeps the first `length` bytes and drops the rest. An InputError if it has fewer.
  GrowingFile(fs::path path, uint64_t length);

  void append(std::string_view bytes);
  void sync();

 private:
  void flush();

  fs::path path_;
  FileDescriptor file_;
  std::string buffer_;
};

// Where a file that comes with the programs is: in share/dalle, beside their folder.
fs::path installed_file(const std::string& name);

// Writes a small file through an unsynced AtomicFile.
void write_file(const fs::path& path, std::string_view bytes);

// An advisory lock that ends with this object or with its process.
class FileLock {
 public:
  explicit FileLock(const fs::path& path);

  bool held_elsewhere() const { return held_elsewhere_; }

 private:
  FileDescriptor file_;
  bool held_elsewhere_;
};

// A file that a command writes where the user says.
struct OutputKind {
  std::string_view flag;     // "--output"
  std::string_view name;     // "a report"
  std::string_view example;  // "report.html"
  std::string_view mark;     // which every such file has among its first 256 bytes
};

// An InputError unless nothing is at `path`, or an earlier file of that kind.
inline void require_replaceable(const fs::path& path, const OutputKind& kind) {
  std::error_code error;
  if (path.filename().empty() || fs::is_directory(path, error)) {
    throw InputError(kind.flag, " ", path, " is a folder. Name a file, such as ", kind.example,
                     ".");
  }
  if (!fs::exists(fs::symlink_status(path, error))) {
    return;
  }
  std::string start(256, '\0');
  const bool is_file = fs::is_regular_file(path, error);
  if (is_file) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  // An empty one is what `mktemp` leaves.
  if (start.find(kind.mark) == std::string::npos && !(is_file && fs::is_empty(path, error))) {
    throw InputError(path, " exists and is not ", kind.name, ". Delete it, or choose another ",
                     kind.flag, ".");
  }
}

}  // namespace dalle
