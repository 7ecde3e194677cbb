#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace dalle {

struct HttpSettings {
  double timeout = 30;  // seconds in which the server must answer, or send more
  int64_t retries = 4;  // in a row without a new byte; the waits between double
  double first_wait = 0.5;
  // Asked at least ten times a second while waiting. If it says so, `read` throws Interrupted.
  std::function<bool()> cancelled;
};

// A signed address keeps its secret, which changes with time, after the question mark.
inline std::string without_query(const std::string& url) {
  return url.substr(0, url.find('?'));
}

// The body of an http or https address. After a dropped connection, a stall or a passing error of
// the server's, it asks again and goes on from the byte that it had reached.
class HttpStream {
 public:
  HttpStream(std::string url, HttpSettings settings);
  HttpStream(const HttpStream&) = delete;
  HttpStream& operator=(const HttpStream&) = delete;
  ~HttpStream();

  // The next bytes, valid until the next call; none at the end. A lasting failure is a
  // runtime_error that gives the cause.
  std::string_view read();

  // These two are known once `read` has returned bytes.
  std::optional<int64_t> size() const { return size_; }
  const std::string& content_type() const { return content_type_; }

 private:
  class Request;

  void wait_before_retry(const std::string& cause);

  std::string url_;
  HttpSettings settings_;
  std::unique_ptr<Request> request_;
  std::string chunk_;
  int64_t position_ = 0;
  int64_t failures_ = 0;
  std::optional<int64_t> size_;
  std::string content_type_;
};

}  // namespace dalle
