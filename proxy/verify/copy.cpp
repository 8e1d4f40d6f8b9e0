#include "proxy/verify/copy.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

namespace dogear::verify {

Copy::Copy(const Options& options, int number, const std::string& bootstrap, const std::filesystem::path& folder)
    : number_(number), log_(folder / fmt::format("copy-{}.log", number)) {
  const std::string instance = std::to_string(number);
  std::vector<std::string> command = options.command;
  for (std::string& word : command)
    word = absl::StrReplaceAll(word, {{"{bootstrap}", bootstrap}, {"{instance}", instance}});
  const std::map<std::string, std::string> environment{{"DOGEAR_BOOTSTRAP", bootstrap}, {"DOGEAR_INSTANCE", instance}};
  File theirs;
  if (options.stdout_pattern) std::tie(terminal_, theirs) = File::terminal();
  process_.emplace(command, environment, options.stdout_pattern ? theirs : log_file_, log_file_);
}

void Copy::read_output(Effects* effects) {
  constexpr size_t longest_line = size_t{1} << 20;
  if (terminal_.get() < 0) return;
  const std::string text = terminal_.take();
  log_file_.write(text);
  partial_line_ += text;
  size_t start = 0;
  for (size_t end = 0; (end = partial_line_.find_first_of("\r\n", start)) != std::string::npos; start = end + 1) {
    if (end > start) effects->see_output(std::string_view(partial_line_).substr(start, end - start));
  }
  partial_line_.erase(0, start);
  partial_line_.resize(std::min(partial_line_.size(), longest_line));
}

}  // namespace dogear::verify
