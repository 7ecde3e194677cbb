#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "support/scratch.h"

namespace dalle {

// A child process, with its standard output and error in one file.
class Process {
 public:
  Process(const std::filesystem::path& program, std::vector<std::string> arguments);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void signal(int number) const;
  // The exit status, or minus the signal that killed it.
  int wait();
  // Throws if `text` has not been printed within a minute.
  void wait_for_output(const std::string& text) const;
  std::string output() const { return contents(scratch_ / "output"); }

 private:
  Scratch scratch_;
  pid_t id_ = 0;
};

}  // namespace dalle
