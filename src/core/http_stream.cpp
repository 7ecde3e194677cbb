#include "dalle/core/http_stream.h"

#include <curl/curl.h>

#include <array>
#include <cmath>
#include <thread>
#include <utility>

#include "dalle/core/log.h"
#include "dalle/core/progress.h"
#include "dalle/core/stop_signal.h"
#include "dalle/core/strings.h"

namespace dalle {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr double kLongestWait = 30;

void check_cancelled(const HttpSettings& settings) {
  if (settings.cancelled && settings.cancelled()) {
    throw Interrupted();
  }
}

}  // namespace

// One attempt, for the bytes from `first` on.
class HttpStream::Request {
 public:
  struct Outcome {
    std::string bytes;
    std::string failure;  // with neither, the body has ended
    bool may_pass = true;
  };

  Request(const std::string& url, int64_t first) : unwanted_(first) {
    CURL* const curl = easy_.get();
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 18);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Request::receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message_.data());
    if (first > 0) {
      curl_easy_setopt(curl, CURLOPT_RANGE, concat(first, "-").c_str());
    }
    curl_multi_add_handle(multi_.get(), curl);
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  Outcome next(const HttpSettings& settings) {
    quiet_ = {};
    while (!result_) {
      int count = 0;
      curl_multi_perform(multi_.get(), &count);
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        result_ = done->data.result;
      }
      if (!received_.empty()) {
        return {.bytes = std::exchange(received_, {})};
      }
      if (quiet_.seconds() > settings.timeout) {
        return {.failure = concat("the server was silent for ", settings.timeout, " s")};
      }
      check_cancelled(settings);
      curl_multi_wait(multi_.get(), nullptr, 0, result_ ? 0 : kPollMilliseconds, nullptr);
    }
    if (*result_ == CURLE_OK) {
      return {.failure = unwanted_ > 0 ? "the file became shorter" : ""};
    }
    const auto status = info<long>(CURLINFO_RESPONSE_CODE);
    const bool refused = status >= 400 && status < 500 && status != 408 && status != 429;
    return {.failure = message_[0] != '\0' ? message_.data() : curl_easy_strerror(*result_),
            .may_pass = !refused && *result_ != CURLE_URL_MALFORMAT};
  }

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

 private:
  // A server that ignores the range starts again from the first byte.
  static size_t receive(const char* bytes, size_t /*size*/, size_t count, void* self) {
    constexpr long kPartialContent = 206;
    auto& request = *static_cast<Request*>(self);
    if (request.info<long>(CURLINFO_RESPONSE_CODE) == kPartialContent) {
      request.unwanted_ = 0;
    }
    const size_t dropped = std::min(count, request.unwanted_);
    request.unwanted_ -= dropped;
    request.received_.append(bytes + dropped, count - dropped);
    request.quiet_ = {};
    return count;
  }

  std::array<char, CURL_ERROR_SIZE> message_{};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
  size_t unwanted_;
  std::string received_;
  std::optional<CURLcode> result_;
  Stopwatch quiet_;
};

HttpStream::HttpStream(std::string url, HttpSettings settings)
    : url_(std::move(url)), settings_(std::move(settings)) {
  // Before libcurl 7.84, two threads must not both be the first to use it.
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpStream::~HttpStream() = default;

std::string_view HttpStream::read() {
  while (position_ != size_) {
    if (!request_) {
      request_ = std::make_unique<Request>(url_, position_);
    }
    Request::Outcome outcome = request_->next(settings_);
    if (outcome.failure.empty()) {
      if (position_ == 0) {
        const auto length = request_->info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
        const char* type = request_->info<const char*>(CURLINFO_CONTENT_TYPE);
        size_ = length < 0 ? std::nullopt : std::optional<int64_t>(length);
        content_type_ = type == nullptr ? "" : ascii_lower(type);
      }
      failures_ = 0;
      chunk_ = std::move(outcome.bytes);
      position_ += std::ssize(chunk_);
      return chunk_;
    }
    request_.reset();
    if (!outcome.may_pass || failures_ == settings_.retries) {
      throw std::runtime_error(outcome.failure);
    }
    wait_before_retry(outcome.failure);
  }
  return {};
}

void HttpStream::wait_before_retry(const std::string& cause) {
  const double seconds =
      std::min(kLongestWait, std::ldexp(settings_.first_wait, static_cast<int>(failures_++)));
  log::warn(concat(without_query(url_), ": ", cause, ". Trying again in ", seconds, " s."));
  for (const Stopwatch waited; waited.seconds() < seconds;) {
    check_cancelled(settings_);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace dalle
