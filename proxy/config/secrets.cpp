#include "proxy/config/secrets.h"

#include <algorithm>
#include <fstream>
#include <map>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace dogear::config {
namespace {

// A pipe gives its text only once, so it is remembered for reloads. Only the main thread uses this.
std::map<std::filesystem::path, std::string>& texts_from_pipes() {
  static std::map<std::filesystem::path, std::string> texts;
  return texts;
}

}  // namespace

bool has_read_a_pipe() { return !texts_from_pipes().empty(); }

std::string read_text_file(const std::filesystem::path& path) {
  constexpr size_t largest = size_t{1} << 20;
  auto& from_pipes = texts_from_pipes();
  if (from_pipes.contains(path)) return from_pipes.at(path);
  std::ifstream file(path, std::ios::binary);
  std::string text(largest + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  text.resize(file.gcount());
  if (text.size() > largest) throw std::runtime_error(fmt::format("{} is over 1 MiB", path.string()));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || text.contains('\0')) {
    throw std::runtime_error(fmt::format("{} is in UTF-16, or is not text; save it as UTF-8", path.string()));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (std::error_code ignored; is_fifo(path, ignored)) from_pipes[path] = text;
  return text;
}

std::string read_secret(const std::string& file, const std::string& variable) {
  if (file.empty()) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
    const char* value = std::getenv(variable.c_str());
    return value == nullptr ? "" : value;
  }
  std::string secret = read_text_file(file);
  absl::StripAsciiWhitespace(&secret);
  if (secret.empty()) throw std::runtime_error(fmt::format("{} is empty", file));
  return secret;
}

std::string read_http_token(const std::string& file) {
  constexpr size_t shortest = 16;
  std::string token = read_secret(file, http_token_variable);
  if (token.empty()) return token;
  absl::StripAsciiWhitespace(&token);
  if (token.size() >= shortest && std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  throw std::runtime_error(fmt::format("the token in {} must be at least {} ASCII characters, without spaces",
                                       file.empty() ? http_token_variable : file, shortest));
}

}  // namespace dogear::config
