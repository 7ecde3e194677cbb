#include "dalle/core/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace dalle::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

void write(spdlog::level::level_enum level, std::string_view label, std::string_view message) {
  static const std::shared_ptr<spdlog::logger> logger = [] {
    auto created = spdlog::stderr_logger_mt("dalle");
    created->set_pattern("%v");
    return created;
  }();
  logger->log(level, "{}{}{}", is_terminal() ? kEraseLine : "", label, message);
}

}  // namespace

void info(std::string_view message) {
  write(spdlog::level::info, "", message);
}

void warn(std::string_view message) {
  write(spdlog::level::warn, "warning: ", message);
}

void error(std::string_view message) {
  write(spdlog::level::err, "error: ", message);
}

bool is_terminal() {
  return isatty(STDERR_FILENO) == 1;
}

void status(std::string_view line) {
  // A line that wraps cannot be overwritten, so it loses its last fields.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 &&
      line.size() >= window.ws_col) {
    line = line.substr(0, std::min<size_t>(line.rfind("  ", window.ws_col - 1), window.ws_col - 1));
  }
  std::fputs(fmt::format("{}{}", kEraseLine, line).c_str(), stderr);
}

}  // namespace dalle::log
