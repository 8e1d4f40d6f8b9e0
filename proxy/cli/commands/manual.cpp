#include "proxy/cli/commands/manual.h"

#include <algorithm>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace dogear::cli {
namespace {

constexpr std::string_view man_page_start = R"(.TH DOGEAR 1 "" "dogear {}" "User Commands"
.nh
.ad l
.SH NAME
dogear \- {}
.SH SYNOPSIS
.B dogear
.I COMMAND
.RI [ FLAGS ]
.SH DESCRIPTION
dogear goes in front of a Kafka cluster. It answers the group and offset requests itself, and relays all others.
Defaults are in brackets. Every command takes \fB\-\-help\fR.
.SH COMMANDS
)";

constexpr std::string_view man_page_end = R"(.SH EXIT STATUS
0 for success, 1 for a failure, 2 for wrong usage.
\fBverify\fR gives 1 if the service breaks a promise, and 2 if it cannot tell.
\fBconfig check\fR gives 2 for wrong settings, 3 if the cluster cannot be reached, 4 if the login fails, 5 if a right is
missing, and 6 if a broker is too old or the log's topic is unsafe.
.SH ENVIRONMENT
\fBDOGEAR_HTTP\fR and \fBDOGEAR_HTTP_TOKEN\fR stand in for \fB\-\-http\fR and \fB\-\-http\-token\-file\fR in the commands
that ask a running dogear.
.SH SIGNALS
SIGHUP makes \fBserve\fR read its certificates again. SIGTERM and SIGINT stop it.
SIGUSR2 restarts it in place, with the same command line. With a local log its ports stay open meanwhile.
.SH FILES
.TP
.I /etc/dogear/dogear.toml
The service's settings.
.TP
.I /var/lib/dogear
The service's offsets and groups.
.SH SEE ALSO
The manual, which starts at \fI/usr/share/doc/dogear/README.md\fR.
)";

std::string roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}});
}

void print_sections(const Usage& command, const std::string& path) {
  for (const Usage& inner : command.commands) print_sections(inner, path + " " + inner.name);
  if (!command.commands.empty()) return;
  std::string synopsis = path;
  for (const Parameter& one : command.parameters) {
    if (!one.name.starts_with('-'))
      synopsis += one.count == Parameter::Count::required ? " " + one.name : " [" + one.name + "]";
  }
  fmt::print(".SS \"{}\"\n{}.\n", roff(synopsis), roff(command.help));
  for (const Parameter& one : command.parameters) {
    if (one.name != "--help")
      fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(one.name), roff(one.value_name), roff(one.help));
  }
}

}  // namespace

std::vector<std::string> Usage::flags() const {
  std::vector<std::string> names;
  for (const Parameter& one : parameters) {
    if (one.name.starts_with('-')) names.push_back(one.name);
  }
  return names;
}

std::vector<std::string> Usage::command_names() const {
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Usage::name);
  return names;
}

void print_man_page(const Usage& program, const std::string& version) {
  fmt::print(man_page_start, version, program.help);
  print_sections(program, program.name);
  fmt::print("{}", man_page_end);
}

}  // namespace dogear::cli
