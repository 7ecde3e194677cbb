#pragma once

#include <stdexcept>

#include "dalle/core/strings.h"

namespace dalle {

// A fault that the user can mend: a bad flag, file or folder. The programs exit with status 2.
// The message gives the cause and the remedy in one or two plain lines.
class InputError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit InputError(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

}  // namespace dalle
