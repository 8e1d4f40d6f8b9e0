// The shells' completion scripts. They share a table, and ask a running dogear for the names of its groups.
#include <algorithm>
#include <stdexcept>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "proxy/cli/commands/manual.h"

namespace dogear::cli {
namespace {

// Each line of the table is "COMMAND[ FLAG]) offers=...;;", and a flag is there only if it takes a value.
constexpr std::string_view common_script = R"sh(_dogear_table() {{
  case $1 in
{}    *) return 1 ;;
  esac
}}

# Takes the words before the cursor. Sets offers, and sets ask to a command that lists groups if one may come next.
_dogear_read() {{
  local program=$1 command=dogear flag='' word takes_group='' has_group=''
  local -a address=()
  shift
  for word; do
    if [[ -n $flag ]]; then
      [[ $flag == --http* ]] && address+=("$flag" "$word")
      flag=''
    elif [[ $word == --http*=* ]]; then
      address+=("$word")
    elif [[ $word == -* ]]; then
      _dogear_table "$command $word" && flag=$word
    elif _dogear_table "$command $word"; then
      command+=" $word"
    else
      has_group=yes
    fi
  done
  takes_group=''
  _dogear_table "$command${{flag:+ $flag}}"
  if [[ -n $takes_group && ($flag == --group || -z $has_group) ]]; then
    ask=("$program" groups list --names "${{address[@]}}")
  fi
}}
)sh";

// Bash splits words at colons and equals signs, which addresses and group ids have. Only the last part is replaced.
constexpr std::string_view bash_script = R"sh(# bash completion for dogear, from 'dogear completion'.
{}
_dogear() {{
  local offers word current typed last=-1 i
  local -a ask=() parts=()
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=${{COMP_WORDS[i]}}
    if ((i > 1)) && [[ $word == [:=] || (${{COMP_WORDS[i-1]}} == [:=] && -n $word) ]]; then
      parts[last]+=$word
    else
      parts[++last]=$word
    fi
  done
  current=${{parts[last]}}
  _dogear_read "${{parts[@]:0:last}}"
  COMPREPLY=()
  for word in $offers; do
    [[ $word == "$current"* && ($word != -* || $current == -*) ]] && COMPREPLY+=("$word")
  done
  [[ ${{#ask[@]}} == 0 || $current == -* ]] && return 0
  typed=${{current%"${{COMP_WORDS[COMP_CWORD]#[:=]}}"}}
  while IFS= read -r word; do
    printf -v word %q "$word"
    [[ $word == "$current"* ]] && COMPREPLY+=("${{word#"$typed"}}")
  done < <(timeout 3 "${{ask[@]}}" 2>/dev/null)
  return 0
}}

complete -o default -F _dogear dogear
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef dogear
# zsh completion for dogear, from 'dogear completion zsh'.
{}
_dogear() {{
  local offers
  local -a ask=() found=()
  _dogear_read "${{(@Q)words[1,CURRENT-1]}}"
  found=(${{=offers}})
  if [[ $PREFIX != -* ]]; then
    found=(${{found:#-*}})
    (($#ask)) && found+=(${{(f)"$(timeout 3 $ask 2>/dev/null)"}})
  fi
  compadd -- $found || _files
}}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _dogear "$@"
else
  compdef _dogear dogear
fi
)sh";

std::string table_line(const std::string& key, const std::string& offers, bool takes_group) {
  return fmt::format("    '{}') offers='{}'{} ;;\n", key, offers, takes_group ? " takes_group=yes" : "");
}

std::string completion_table(const Usage& command, const std::string& path) {
  std::string table =
      table_line(path, fmt::format("{} {}", fmt::join(command.command_names(), " "), fmt::join(command.flags(), " ")),
                 std::ranges::count(command.parameters, "GROUP", &Parameter::name) > 0);
  for (const Parameter& one : command.parameters) {
    if (!one.name.starts_with('-') || one.value_name.empty()) continue;
    const std::string choices =
        one.value_name.contains('|') ? absl::StrReplaceAll(one.value_name, {{"|TIME", ""}, {"|", " "}}) : "";
    table += table_line(path + " " + one.name, choices, one.name == "--group");
  }
  for (const Usage& inner : command.commands) table += completion_table(inner, path + " " + inner.name);
  return table;
}

}  // namespace

void print_completion(const Usage& program, const std::string& shell) {
  if (shell != "bash" && shell != "zsh") throw std::invalid_argument("completion is for bash or zsh");
  const std::string common = fmt::format(common_script, completion_table(program, program.name));
  shell == "bash" ? fmt::print(bash_script, common) : fmt::print(zsh_script, common);
}

}  // namespace dogear::cli
