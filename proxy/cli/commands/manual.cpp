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
\fBconfig check\fR gives 2 for wrong settings, 3 if the cluster cannot be reached, 4 if the login fails, 5 if a right is
missing, and 6 if a broker is too old or the log's topic is unsafe.
.SH SIGNALS
SIGHUP makes \fBserve\fR read its certificates again. SIGTERM and SIGINT stop it.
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

// Each line of the table is "COMMAND[ FLAG]) words=...;;", and a flag is there only if it takes a value.
constexpr std::string_view completion_script = R"(# bash completion for dogear, from 'dogear completion'.
_dogear_words() {{
  case $1 in
{}    *) return 1 ;;
  esac
}}

_dogear() {{
  local command=dogear word words current=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word != -* ]] && _dogear_words "$command $word" && command+=" $word"
  done
  word=${{COMP_WORDS[COMP_CWORD-1]}}
  [[ $word == -* ]] && _dogear_words "$command $word" || _dogear_words "$command"
  COMPREPLY=()
  for word in $words; do
    [[ $word == "$current"* && ($word != -* || $current == -*) ]] && COMPREPLY+=("$word")
  done
  return 0
}}

complete -o default -F _dogear dogear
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

std::string completion_table(const Usage& command, const std::string& path) {
  std::string table = fmt::format("    '{}') words='{} {}' ;;\n", path, fmt::join(command.command_names(), " "),
                                  fmt::join(command.flags(), " "));
  for (const Parameter& one : command.parameters) {
    if (!one.name.starts_with('-') || one.value_name.empty()) continue;
    const std::string choices = one.value_name.contains('|') ? absl::StrReplaceAll(one.value_name, {{"|", " "}}) : "";
    table += fmt::format("    '{} {}') words='{}' ;;\n", path, one.name, choices);
  }
  for (const Usage& inner : command.commands) table += completion_table(inner, path + " " + inner.name);
  return table;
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

void print_completion(const Usage& program) { fmt::print(completion_script, completion_table(program, program.name)); }

}  // namespace dogear::cli
