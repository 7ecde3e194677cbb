#include "support/scratch.h"

namespace dalle {

std::filesystem::path test_data(const std::filesystem::path& name) {
  return DALLE_TEST_DATA / name;
}

std::filesystem::path program_path(const std::string& name) {
  return std::filesystem::path(DALLE_PROGRAMS) / name;
}

}  // namespace dalle
