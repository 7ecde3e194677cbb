#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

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
uint64_t regular_file_size(const std::filesystem::path& path);

// The whole file. An InputError if it cannot be read or is larger than `max_bytes`.
std::string read_file(const std::filesystem::path& path, uint64_t max_bytes);

// Creates the folder if needed. An InputError unless files can be made in it.
void require_writable_folder(const std::filesystem::path& folder);
// The same for the folder that `file` is to be in.
void require_writable_parent(const std::filesystem::path& file);
// The same, and it must hold nothing. The error tells the user to change `flag`.
void require_empty_folder(const std::filesystem::path& folder, std::string_view flag);

// Whether a file must also outlive a power cut, which costs a wait for the disk.
enum class Durability : uint8_t { kBuffered, kSynced };

// Writes beside `path` and renames on commit, so `path` is always the old file or the whole new
// one.
class AtomicFile {
 public:
  AtomicFile(std::filesystem::path path, Durability durability);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  Durability durability_;
  FileDescriptor file_;
  bool committed_ = false;
};

// A file that is only appended to.
class GrowingFile {
 public:
  // Keeps the first `length` bytes and drops the rest. An InputError if it has fewer.
  GrowingFile(std::filesystem::path path, uint64_t length);

  void append(std::string_view bytes);
  void sync();

 private:
  void flush();

  std::filesystem::path path_;
  FileDescriptor file_;
  std::string buffer_;
};

// Where a file that comes with the programs is: in share/dalle, beside their folder.
std::filesystem::path installed_file(const std::string& name);

// Writes a small file through an unsynced AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// An advisory lock that ends with this object or with its process.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

  bool held_elsewhere() const { return held_elsewhere_; }

 private:
  FileDescriptor file_;
  bool held_elsewhere_;
};

}  // namespace dalle
