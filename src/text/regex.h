#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dalle {

// An InputError past 32 MiB. Steps that each lengthen a text would grow it exponentially.
void require_short_result(size_t bytes);

// A Perl-style expression over UTF-8, with Unicode's classes. Safe to share between threads.
class Regex {
 public:
  // A pattern that does not compile, and later text that is not UTF-8, is an InputError.
  explicit Regex(std::string_view pattern);
  // Matches `text` and nothing else.
  static Regex literal(std::string_view text);

  struct Piece {
    std::string_view text;
    bool matched;
  };

  // The whole of `text`, cut into the matches and the stretches between. No piece is empty.
  std::vector<Piece> cut(std::string_view text) const;
  std::vector<std::string_view> find_all(std::string_view text) const;

  std::string replace(std::string_view text,
                      const std::function<std::string(std::string_view)>& replacement) const;
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  Regex(std::string_view pattern, uint32_t flags);

  std::shared_ptr<void> code_;
};

}  // namespace dalle
