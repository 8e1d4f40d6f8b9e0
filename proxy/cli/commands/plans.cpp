#include "proxy/cli/commands/plans.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/cli/commands/group_names.h"
#include "proxy/cli/output/cells.h"
#include "proxy/cli/output/table.h"

namespace dogear::cli {
namespace {

namespace json = boost::json;

// A command to paste, which reaches the same dogear.
std::string command_line(std::string_view verb, const std::string& group, std::string options, const ApiFlags& flags) {
  if (flags.http != ApiFlags{}.http) options += " --http " + shell_word(flags.http);
  if (!flags.ca.empty()) options += " --http-ca " + shell_word(flags.ca);
  if (!flags.token_file.empty()) options += " --http-token-file " + shell_word(flags.token_file);
  return group.starts_with('-') ? fmt::format("dogear {}{} -- {}", verb, options, shell_word(group))
                                : fmt::format("dogear {} {}{}", verb, shell_word(group), options);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void show_what_is_undone(const json::value& plan) {
  const json::value& entry = plan.at("undoes");
  if (entry.is_null()) return;
  const std::string by = entry.at("by").is_null() ? "" : " by " + printable(cell(entry.at("by")));
  fmt::print("This reverses the {} at {}{} (number {} in the history).\n\n", cell(entry.at("kind")),
             time_cell(entry.at("time_ms")), by, cell(entry.at("number")));
}

// `api` is used to suggest a similar group id. It is null for an import of many groups, which gets no suggestions.
void show_warnings(const json::object& plan, const ApiClient* api) {
  if (!plan.contains("warnings")) return;  // from an older server
  const std::string group = cell(plan.at("group"));
  const bool executed = plan.at("executed") == true;
  if (plan.at("creates_group") == true) {
    const std::string hint = api != nullptr && !executed ? group_suggestion(*api, group) : "";
    fmt::print("There {} no such group as {}, so this {} it{}\n\n", executed ? "was" : "is", printable(group),
               executed ? "created" : "would create", hint.empty() ? "." : "; " + hint);
  }
  for (const json::value& warning : plan.at("warnings").as_array())
    fmt::print("Warning{}: {}.\n\n", api == nullptr ? " for " + printable(group) : "", printable(cell(warning)));
}

void show_who_is_disturbed(const json::value& plan) {
  constexpr size_t max_named = 5;
  if (!plan.as_object().contains("owners") || plan.at("members") == 0) return;
  const std::string group = printable(cell(plan.at("group")));
  if (const json::value& reason = plan.at("all_rejoin"); !reason.is_null())
    return fmt::print("\nAll members of {} have to rejoin, since {}.\n", group, cell(reason));
  const json::array& owners = plan.at("owners").as_array();
  std::string names;
  for (size_t i = 0; i < std::min(owners.size(), max_named); ++i)
    names += (i == 0 ? ": " : ", ") + printable(cell(owners[i].at("client_id")) + " on " + cell(owners[i].at("host")));
  fmt::print("\nThis disturbs {} of the {} of {}{}{}.\n", owners.size(),
             counted(plan.at("members").to_number<size_t>(), "member"), group, names,
             owners.size() > max_named ? ", and others" : "");
}

struct Totals {
  size_t moved = 0;
  size_t members = 0;
};

std::string outcome(const json::array& plans, const Totals& totals, const ApiFlags& flags) {
  const json::value& plan = plans.front();
  if (plan.at("executed") != true) {
    if (plan.at("action") == "skip") {
      return fmt::format("Nothing was changed. Add --from {} --execute to skip exactly these.",
                         cell(plan.at("records").at(0).at("offset")));
    }
    const bool needs_live = totals.members > 0 && plan.at("action") != "delete";
    std::string text =
        needs_live ? fmt::format("Nothing was changed. With {} running, this needs --live as well as --execute.",
                                 counted(totals.members, "member"))
                   : "Nothing was changed. Add --execute to do this.";
    if (const json::value* id = plan.as_object().if_contains("plan_id"); id != nullptr && !id->is_null()) {
      text += "\nThat plans it anew. To do exactly what is shown: " +
              command_line("offsets apply", cell(plan.at("group")),
                           " --plan " + shell_word(cell(*id)) + (needs_live ? " --live" : ""), flags);
    }
    return text;
  }
  if (totals.moved == 0) return "Done. The offsets were already there, so there is nothing to undo.";
  const std::string done = fmt::format("Changed {}", counted(totals.moved, "offset"));
  const std::string group = plans.size() == 1 ? cell(plan.at("group")) : "GROUP";
  // A second undo goes further back, so it is not the way to reverse the first.
  if (plan.at("action") == "undo")
    return fmt::format("{}. The history has what they were: {}", done,
                       command_line("groups history", group, "", flags));
  const std::string undo =
      command_line("offsets undo", group, totals.members > 0 ? " --live --execute" : " --execute", flags);
  if (plans.size() == 1) return fmt::format("{}. To undo it: {}", done, undo);
  return fmt::format("{} in {} groups. To undo it, for each group that changed: {}", done, plans.size(), undo);
}

}  // namespace

void show_plans(const json::array& plans, const ApiClient& api) {
  std::vector<Row> rows{{"GROUP", "TOPIC", "PARTITION", "CURRENT", "NEW", "NOTE"}};
  Totals totals;
  for (const json::value& plan : plans) {
    show_what_is_undone(plan);
    show_warnings(plan.as_object(), plans.size() == 1 ? &api : nullptr);
    totals.members += plan.at("members").to_number<size_t>();
    for (const json::value& one : plan.at("changes").as_array()) {
      if (one.at("current") != one.at("new")) ++totals.moved;
      rows.push_back({cell(plan.at("group")), cell(one.at("topic")), cell(one.at("partition")), cell(one.at("current")),
                      cell(one.at("new")), one.at("note").is_null() ? "" : cell(one.at("note"))});
    }
  }
  print_table(rows);
  for (const json::value& plan : plans) show_who_is_disturbed(plan);
  fmt::print("\n{}\n", outcome(plans, totals, api.flags()));
}

}  // namespace dogear::cli
