// The command line. What the commands do is elsewhere, since CLI11 is slow to compile.
#include <csignal>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cli/client/api_client.h"
#include "proxy/cli/commands/command.h"
#include "proxy/cli/commands/config_check.h"
#include "proxy/cli/commands/group_names.h"
#include "proxy/cli/commands/log_commands.h"
#include "proxy/cli/commands/manual.h"
#include "proxy/cli/commands/verify_command.h"
#include "proxy/config/spelling.h"
#include "proxy/server/logging.h"
#include "proxy/server/serve.h"
#include "proxy/server/storage.h"

namespace dogear::cli {

using namespace config;
using namespace server;

namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

struct ServeFlags {
  std::optional<std::string> file;
  std::map<std::string_view, std::optional<std::string>> values;
  std::vector<std::string> properties;

  enum class Logging { set_up, leave };

  // Flags override the file. Logging is set up early, so that mistakes in the settings are reported in its format.
  Config config(Logging logging = Logging::set_up) const {
    Config config;
    if (logging == Logging::set_up && values.at("log-format") == "json") set_up_logging(config.log_level, "json");
    if (file) read_config_file(*file, config);
    for (const Option& option : options()) {
      const std::string flag = fmt::format("--{}", option.name);
      try {
        if (const auto& value = values.at(option.name)) option.apply(config, *value, {"flag", flag});
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: {}", flag, error.what()));
      }
    }
    if (logging == Logging::set_up) set_up_logging(config.log_level, config.log_format);
    for (const std::string& property : properties) {
      const size_t equals = property.find('=');
      // The text is not repeated, in case it is a password.
      if (equals == std::string::npos) throw std::invalid_argument("-X needs PROPERTY=VALUE");
      try {
        config.set_client_property(property.substr(0, equals), property.substr(equals + 1), {"flag", "-X"});
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("-X {}: {}", property.substr(0, equals), error.what()));
      }
    }
    config.complete();
    return config;
  }

  std::vector<std::string> as_words() const {
    std::vector<std::string> words;
    if (file) words.push_back("--config=" + *file);
    for (const Option& option : options()) {
      if (const auto& value = values.at(option.name))
        words.push_back(fmt::format("--{}{}", option.name, option.value_name.empty() ? "" : "=" + *value));
    }
    for (const std::string& property : properties) words.insert(words.end(), {"-X", property});
    return words;
  }
};

// Adds the server's settings as flags: those in `only`, or all if that is empty.
std::shared_ptr<ServeFlags> add_settings(CLI::App* command, const std::set<std::string_view>& only = {}) {
  const auto flags = std::make_shared<ServeFlags>();
  for (const Option& option : options()) {
    const std::string name = fmt::format("--{}", option.name);
    const std::string help(option.help);
    std::optional<std::string>& value = flags->values[option.name];
    if (!only.empty() && !only.contains(option.name)) continue;
    if (option.value_name.empty()) {
      command->add_flag_callback(name, [&value] { value = "true"; }, help);
    } else {
      command->add_option(name, value, help)->type_name(std::string(option.value_name))->take_last();
    }
  }
  command->add_option("--config", flags->file, "Settings in a TOML file, which flags override")->type_name("FILE");
  command->add_option("-X", flags->properties, "A librdkafka property for dogear's own client, as in kcat")
      ->type_name("PROPERTY=VALUE")
      ->allow_extra_args(false);
  return flags;
}

void add_server_commands(CLI::App& app) {
  CLI::App* server = app.add_subcommand("serve", "Run the proxy in front of a Kafka cluster");
  server->callback([flags = add_settings(server)] {
    Config config = flags->config();
    log_in_background();
    serve(std::move(config), [&] { return flags->config(ServeFlags::Logging::leave); });
  });

  CLI::App* check =
      app.add_subcommand("config", "Check the settings")
          ->require_subcommand(1)
          ->add_subcommand("check", "Show the settings that 'serve' would use, and try the cluster with them");
  const auto own = std::make_shared<CheckFlags>();
  check->add_flag("--offline", own->offline, "Do not try the cluster");
  check->add_flag("--json", own->json, "Print JSON, for scripts");
  const auto flags = add_settings(check);
  check->add_option("FILE", flags->file, "The same as --config")->type_name("")->excludes("--config");
  check->callback([flags, own] { check_config([&] { return flags->config(); }, *own); });
}

void add_parameter(CLI::App& command, const Parameter& parameter, std::vector<std::string>& values) {
  using enum Parameter::Count;
  if (parameter.name.starts_with("--") && parameter.value_name.empty()) {
    command.add_flag_callback(parameter.name, [&values] { values = {"true"}; }, parameter.help);
    return;
  }
  const auto keep = [&values](const CLI::results_t& given) {
    values = given;
    return true;
  };
  CLI::Option* option = command.add_option(parameter.name, keep, parameter.help)->type_name(parameter.value_name);
  if (parameter.count == required) option->required();
  if (parameter.count == repeated) option->take_all();
}

void add_commands(CLI::App& parent, const std::vector<Command>& commands) {
  for (const Command& described : commands) {
    CLI::App* command = parent.add_subcommand(described.name, described.help);
    const auto given = std::make_shared<Arguments>();
    for (const Parameter& one : described.parameters) add_parameter(*command, one, given->values[one.name]);
    const auto flags = std::make_shared<ApiFlags>();
    command->add_option("--http", flags->http, "dogear's HTTP port [$DOGEAR_HTTP, or 127.0.0.1:9080]")
        ->type_name("[https://]HOST:PORT");
    command->add_option("--http-ca", flags->ca, "The authority of its certificate [the system's]")->type_name("FILE");
    command->add_option("--http-token-file", flags->token_file, "Its token [$DOGEAR_HTTP_TOKEN]")->type_name("FILE");
    command->add_flag("--json", flags->json, "Print JSON, for scripts");
    command->callback([flags, given, described] { run_suggesting_groups(described, ApiClient(*flags), *given); });
  }
}

void add_operator_commands(CLI::App& app) {
  const auto family = [&](const char* name, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->require_subcommand(1);
  };
  add_commands(app, server_commands());
  CLI::App& groups =
      family("groups", "See groups and their lag, pause and drain them, and move them to and from the cluster");
  add_commands(groups, group_commands());
  add_commands(groups, steering_commands());
  add_commands(groups, {lag_command(), timeline_command(), history_command(), record_command()});
  CLI::App& offsets = family("offsets", "Reset, skip, undo, restore, delete, export and import offsets");
  add_commands(offsets, offset_commands());
  add_commands(offsets, {skip_command()});
  add_commands(family("policy", "Set calm deploys, guard rails and retention for groups"), policy_commands());
  add_commands(family("retention", "Choose how long idle groups keep their offsets"), retention_commands());
  add_commands(family("faults", "Make requests fail, and groups rebalance, for tests"), fault_commands());
  add_commands(family("snapshots", "Save offsets and put them back, between tests"), snapshot_commands());
  add_commands(app, {wait_command()});
}

void add_verify_command(CLI::App& app, const std::vector<std::string>& typed, int& status) {
  CLI::App* command = app.add_subcommand("verify", "Run a consumer through faults, and tell whether it loses records");
  const auto settings = add_settings(command, {"upstream", "upstream-tls", "upstream-ca", "upstream-verify-name"});
  const auto given = std::make_shared<Arguments>();
  for (const Parameter& one : verify_parameters()) add_parameter(*command, one, given->values[one.name]);
  command->callback([=, &status] {
    // The service's command is taken as it was typed, since CLI11 would read a word such as [a,b] as a list.
    const auto dashes = std::ranges::find(typed, "--");
    if (given->has("COMMAND") || typed.end() - dashes < 2)
      throw std::invalid_argument("verify needs the service's command, after --");
    given->values["COMMAND"].assign(dashes + 1, typed.end());
    status = run_verify(*given, {typed, settings->as_words(), [=] { return settings->config(); }});
  });
}

void add_log_commands(CLI::App& app) {
  CLI::App& log = *app.add_subcommand("log", "Look into a stopped data folder, or a backup");
  log.require_subcommand(1);
  const auto flags = std::make_shared<LogFlags>();
  const auto add = [&](const char* name, const char* help, void (*run)(const LogFlags&)) {
    CLI::App* command = log.add_subcommand(name, help);
    command->add_option("--data-dir,DIR", flags->directory, "The folder [dogear-data]")->type_name("DIR");
    command->add_flag("--json", flags->json, "Print JSON, for scripts");
    return command->callback([flags, run] { run(*flags); });
  };
  add("verify", "Check every checksum and record", verify_log);
  add("dump", "Print every record that a start would replay, one to a line", dump_log);
  add("repair", "Rebuild a damaged folder from what is intact, keeping the original files", repair_log)
      ->add_option("--partitions", flags->partitions, "The folder's partition count, if no file still has it [50]")
      ->check(CLI::Range(1, 1000).description(""));
  CLI::App* import = log.add_subcommand("import", "Copy a stopped data folder into the replicated log");
  const auto settings = add_settings(
      import, {"upstream", "data-dir", "storage-topic", "upstream-tls", "upstream-ca", "upstream-verify-name"});
  import->callback([settings] { import_folder(settings->config()); });
}

Usage usage_of(const CLI::App& command) {
  Usage usage{command.get_name(), command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    const std::string value = option->get_positional() && !option->nonpositional() ? "" : option->get_type_name();
    usage.parameters.push_back({option->get_name(), option->get_description(),
                                option->get_items_expected_max() > 0 ? value : "",
                                option->get_required() ? Parameter::Count::required : Parameter::Count::optional});
  }
  for (const CLI::App* inner : command.get_subcommands({})) usage.commands.push_back(usage_of(*inner));
  return usage;
}

void print_help(const CLI::App& app, const std::vector<std::string>& words) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  for (const std::string& word : words) {
    const auto named = command->get_subcommands([&](const CLI::App* one) { return one->get_name() == word; });
    if (named.empty()) {
      throw std::invalid_argument(
          fmt::format("{} is not a command of {}; {}", protocol::quoted(word), path,
                      suggestion(word, usage_of(*command).command_names(), "--help lists them")));
    }
    command = named.front();
    path += " " + word;
  }
  fmt::print("{}", command->get_formatter()->make_help(command, path, CLI::AppFormatMode::Normal));
}

void add_manual_commands(CLI::App& app) {
  app.add_subcommand("manual", "Print the man page")->callback([&app] {
    print_man_page(usage_of(app), DOGEAR_VERSION);
  });
  const auto words = std::make_shared<std::vector<std::string>>();
  app.add_subcommand("help", "Show the help of dogear, or of a command")
      ->callback([&app, words] { print_help(app, *words); })
      ->add_option("COMMAND", *words, "Such as 'offsets reset'")
      ->type_name("");
  const auto shell = std::make_shared<std::string>("bash");
  app.add_subcommand("completion", "Print the completion script for a shell")
      ->callback([&app, shell] { print_completion(usage_of(app), *shell); })
      ->add_option("SHELL", *shell, "bash or zsh [bash]")
      ->type_name("");
}

// Names a mistyped command or flag. CLI11 may report only a consequence of it, such as a missing argument.
std::optional<std::string> unknown_word(const CLI::App& command, const std::string& path) {
  const Usage usage = usage_of(command);
  for (const std::string& extra : command.remaining()) {
    const bool is_flag = extra.starts_with('-');
    if (extra == "--" || (!is_flag && usage.commands.empty())) break;
    const std::string word = extra.substr(0, extra.find('='));
    return fmt::format("{} is not a {} of {}; {}", protocol::quoted(word), is_flag ? "flag" : "command", path,
                       suggestion(word, is_flag ? usage.flags() : usage.command_names(), "--help lists them"));
  }
  const auto chosen = command.get_subcommands();
  return chosen.empty() ? std::nullopt : unknown_word(*chosen.front(), path + " " + chosen.front()->get_name());
}

int fail(std::string cause, int status) {
  report_failure(std::move(cause));
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("A Kafka proxy that keeps consumer groups and their offsets", "dogear");
  app.set_version_flag("--version", "dogear " DOGEAR_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_server_commands(app);
  add_operator_commands(app);
  int status = 0;
  add_verify_command(app, {argv, argv + argc}, status);
  add_log_commands(app);
  add_manual_commands(app);
  try {
    // CLI11 is not shown what follows verify's "--"; see add_verify_command.
    const bool is_verify = argc > 1 && std::string_view(argv[1]) == "verify";
    app.parse(is_verify ? static_cast<int>(std::find(argv, argv + argc, std::string_view("--")) - argv) : argc, argv);
    if (app.get_subcommands().empty()) return fail("a command is needed; --help lists them", usage_status);
    return status;
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error)
                                      : fail(unknown_word(app, "dogear").value_or(error.what()), usage_status);
  } catch (const CheckFailed& error) {
    return fail(error.what(), error.status);
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), usage_status);
  } catch (const std::exception& error) {
    return fail(error.what(), failure_status);
  }
}

}  // namespace
}  // namespace dogear::cli

int main(int argc, char** argv) {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a write past the limit on a file's size then fails, like any other
  const int status = dogear::cli::run(argc, argv);
  dogear::server::finish_logging();
  return status;
}
