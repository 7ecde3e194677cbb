#include "core/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "core/error.h"

namespace dalle {
namespace {

constexpr mode_t kNewFileMode = 0666;  // less the umask

std::string last_system_error() {
  return std::generic_category().message(errno);
}

bool write_all(const FileDescriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void require_written(bool succeeded, const fs::path& path) {
  if (!succeeded) {
    const std::string reason = last_system_error();
    throw WriteError(concat("cannot write ", path, ": ", reason));
  }
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

uint64_t regular_file_size(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) {
    throw InputError("cannot read ", path, ": ", error.message());
  }
  return size;
}

std::string read_file(const fs::path& path, uint64_t max_bytes) {
  const uint64_t size = regular_file_size(path);
  if (size > max_bytes) {
    throw InputError(path, " has ", size, " bytes; the limit is ", max_bytes);
  }
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(bytes.data(), static_cast<std::streamsize>(size))) {
    throw InputError("cannot read ", path, ": ", last_system_error());
  }
  return bytes;
}

void require_writable_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  // Permission bits do not tell: root passes them, and read-only mounts ignore them.
  std::string probe = (folder / ".probe-XXXXXX").string();
  const FileDescriptor file(error ? -1 : mkstemp(probe.data()));
  if (file.get() < 0) {
    throw InputError("cannot write to the folder ", folder, ": ",
                     error ? error.message() : last_system_error(), ". Choose another one.");
  }
  fs::remove(probe);
}

void require_writable_parent(const fs::path& file) {
  require_writable_folder(fs::absolute(file).parent_path());
}

void require_empty_folder(const fs::path& folder, std::string_view flag) {
  require_writable_folder(folder);
  if (!fs::is_empty(folder)) {
    throw InputError(folder, " is not empty, and its files could be overwritten. Choose another ",
                     flag, ".");
  }
}

AtomicFile::AtomicFile(fs::path path, Durability durability)
    : path_(std::move(path)),
      partial_path_(path_.string() + ".partial"),
      durability_(durability),
      file_(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kNewFileMode)) {
  if (file_.get() < 0) {
    fail();
  }
}

AtomicFile::~AtomicFile() {
  if (!committed_) {
    unlink(partial_path_.c_str());
  }
}

void AtomicFile::write(std::string_view bytes) {
  if (!write_all(file_, bytes)) {
    fail();
  }
}

void AtomicFile::seek(uint64_t offset) {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    fail();
  }
}

void AtomicFile::commit() {
  const bool synced = durability_ == Durability::kSynced;
  if ((synced && fsync(file_.get()) != 0) || rename(partial_path_.c_str(), path_.c_str()) != 0) {
    fail();
  }
  committed_ = true;
  if (synced) {
    // Makes the new name last too. Some network file systems refuse, which harms nothing.
    const FileDescriptor folder(
        open(fs::absolute(path_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    fsync(folder.get());
  }
}

void AtomicFile::fail() const {
  const std::string reason = last_system_error();
  throw WriteError(concat("cannot write ", path_, ": ", reason,
                          " (any earlier file of that name is unchanged)"));
}

GrowingFile::GrowingFile(fs::path path, uint64_t length)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kNewFileMode)) {
  require_written(file_.get() >= 0, path_);
  if (regular_file_size(path_) < length) {
    throw InputError(path_, " is truncated. Delete its folder, and start again.");
  }
  fs::resize_file(path_, length);
}

void GrowingFile::append(std::string_view bytes) {
  constexpr size_t kBufferBytes = 1 << 20;
  if (buffer_.append(bytes).size() >= kBufferBytes) {
    flush();
  }
}

void GrowingFile::flush() {
  require_written(write_all(file_, buffer_), path_);
  buffer_.clear();
}

void GrowingFile::sync() {
  flush();
  require_written(fsync(file_.get()) == 0, path_);
}

fs::path installed_file(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/dalle" / name;
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path, Durability::kBuffered);
  file.write(bytes);
  file.commit();
}

// A file system without locks gives another error, and must not keep a run from starting.
FileLock::FileLock(const fs::path& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kNewFileMode)),
      held_elsewhere_(flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {}

}  // namespace dalle
