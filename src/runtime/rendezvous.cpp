#define USE_C10D_GLOO

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <future>

#include "core/error.h"
#include "core/files.h"
#include "runtime/backends.h"
#include "runtime/handshake.h"
#include "runtime/ranks.h"

namespace dalle {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

// The address that this machine has on its route to rank 0. Its host name will not do: Debian and
// many containers resolve that to a loopback address.
std::string own_address(const Launch& launch) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(launch.address.c_str(), std::to_string(launch.port).c_str(), &hints, &found);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (const addrinfo* peer = found; peer != nullptr; peer = peer->ai_next) {
    // Connecting a datagram socket sends nothing.
    const FileDescriptor probe(socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> text{};
    if (connect(probe.get(), peer->ai_addr, peer->ai_addrlen) == 0 &&
        getsockname(probe.get(), own, &size) == 0 &&
        getnameinfo(own, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      return text.data();
    }
  }
  throw InputError("cannot reach MASTER_ADDR ", launch.address, ": ",
                   error == 0 ? "there is no route to it" : gai_strerror(error));
}

bool stays_on_loopback(const Launch& launch) {
  const std::string address = own_address(launch);
  const bool is_loopback = address.starts_with("127.") || address == "::1";
  if (is_loopback && launch.local_ranks.value_or(launch.ranks) < launch.ranks) {
    if (environment_variable("GLOO_SOCKET_IFNAME").empty()) {
      throw InputError("MASTER_ADDR ", launch.address, " is a loopback address here, which other ",
                       "machines cannot reach. Give a numeric one, or set GLOO_SOCKET_IFNAME.");
    }
    return false;
  }
  return is_loopback;
}

// Left to itself, the store listens on every interface. Port 0 is any free one.
void listen_on_loopback(c10d::TCPStoreOptions& options) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_port = htons(options.port),
                      .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener, generic, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, generic, &size) != 0) {
    const std::string reason = std::generic_category().message(errno);
    const FileDescriptor unused(listener);
    throw InputError("cannot listen on port ", options.port, ": ", reason,
                     ". Choose another MASTER_PORT.");
  }
  options.port = ntohs(address.sin_port);
  options.masterListenFd = listener;  // the store closes it
}

// c10d logs stack traces for failures that it also throws.
void silence_c10d() {
  if (environment_variable("TORCH_CPP_LOG_LEVEL").empty()) {
    FLAGS_caffe2_log_level = c10::GLOG_FATAL;
  }
}

// In short tries, since c10d's own take up to twice its timeout, with ever longer pauses.
Store connect_to_store(const std::string& address, c10d::TCPStoreOptions options) {
  const Milliseconds timeout = options.timeout;
  if (!options.isServer) {
    options.timeout = std::min<Milliseconds>(timeout, std::chrono::seconds(1));
  }
  for (const Stopwatch since_start;;) {
    try {
      const Store store = c10::make_intrusive<c10d::TCPStore>(address, options);
      store->setTimeout(timeout);
      return store;
    } catch (const c10::DistError&) {
      if (options.isServer) {
        throw;
      }
    }
    if (in_milliseconds(since_start.seconds()) >= timeout) {
      throw std::runtime_error("nothing answered there");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace

Store open_store(const Launch& launch, Milliseconds timeout) {
  silence_c10d();
  c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(launch.port),
                                .isServer = launch.rank == 0 && !launch.launcher_listens,
                                .waitWorkers = false,
                                .timeout = timeout};
  const bool loopback = stays_on_loopback(launch);
  if (options.isServer && loopback) {
    listen_on_loopback(options);
  }
  Handshake handshake(launch, timeout);
  std::future<Store> connection = std::async(std::launch::async, connect_to_store,
                                             loopback ? kLoopback : launch.address, options);
  while (connection.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    handshake.report_missing_store();
  }
  const Store store = connection.get();
  return c10::make_intrusive<c10d::PrefixStore>(handshake.join(*store), store);
}

Backend connect_gloo(const Store& store, const Launch& launch, Milliseconds timeout) {
  return connect_gloo(store, launch, timeout, launch);
}

Backend connect_gloo(const Store& store, const Launch& launch, Milliseconds timeout,
                     const Launch& group) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create(timeout);
  if (launch.local_ranks == launch.ranks || stays_on_loopback(launch)) {
    options->devices = {Gloo::createDeviceForHostname(kLoopback)};
  } else if (const std::vector<std::string> names =
                 split(environment_variable("GLOO_SOCKET_IFNAME"), ",");
             !names.empty()) {
    options->devices = {Gloo::createDeviceForInterface(names[0])};
  } else {
    options->devices = {Gloo::createDeviceForHostname(own_address(launch))};
  }
  return c10::make_intrusive<Gloo>(store, group.rank, group.ranks, options);
}

LoopbackRendezvousStore::LoopbackRendezvousStore() {
  silence_c10d();
  c10d::TCPStoreOptions options{.port = 0, .isServer = true, .waitWorkers = false};
  listen_on_loopback(options);
  port_ = options.port;
  store_ = c10::make_intrusive<c10d::TCPStore>(kLoopback, options);
}

LoopbackRendezvousStore::~LoopbackRendezvousStore() = default;

}  // namespace dalle
