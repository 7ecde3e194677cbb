#include "core/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace dalle::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

std::string pattern_after(std::string_view prefix) {
  return fmt::format("{}{}%v", is_terminal() ? kEraseLine : "", prefix);
}

spdlog::logger& logger() {
  static const std::shared_ptr<spdlog::logger> only = [] {
    auto created = spdlog::stderr_logger_mt("dalle");
    created->set_pattern(pattern_after(""));
    return created;
  }();
  return *only;
}

}  // namespace

void info(std::string_view message) {
  logger().info("{}", message);
}

void warn(std::string_view message) {
  logger().warn("warning: {}", message);
}

void error(std::string_view message) {
  logger().error("error: {}", message);
}

void notice(std::string_view message) {
  logger().critical("{}", message);
}

void speak_as(std::string_view name, Level least) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger().set_pattern(pattern_after(fmt::format("{}: ", name)));
  logger().set_level(kLevels.at(static_cast<size_t>(least)));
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
