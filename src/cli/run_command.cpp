#include <c10/util/Exception.h>

#include <algorithm>
#include <csignal>

#include "dalle/cli/commands.h"
#include "dalle/core/error.h"
#include "dalle/core/log.h"
#include "dalle/core/stop_signal.h"
#include "dalle/train/scaling.h"

namespace dalle::cli {
namespace {

std::string out_of_memory() {
  return concat("out of memory. ", kMemoryAdvice);
}

std::string brief_message(const c10::Error& error) {
  const std::string_view message = error.what_without_backtrace();
  if (message.find("out of memory") != std::string_view::npos ||
      message.find("can't allocate memory") != std::string_view::npos) {
    return out_of_memory();
  }
  return concat(first_line(message), " (--verbose shows where)");
}

}  // namespace

int run_command(CommandFunction command, const Arguments& arguments) {
  // Ctrl-C on `train_vae | tee log` ends tee first, and a log line must not kill the save.
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on the size of files is then an error, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return command(arguments);
  } catch (const InputError& error) {
    log::error(error.what());
    return 2;
  } catch (const Interrupted&) {
    log::info("Stopped by a signal. The same command goes on from here.");
    return status_after(StopSignal::received());
  } catch (const c10::Error& error) {
    log::error(std::ranges::count(arguments, "--verbose") > 0 ? error.what()
                                                              : brief_message(error));
  } catch (const std::bad_alloc&) {
    log::error(out_of_memory());
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  return 1;
}

}  // namespace dalle::cli
