// The command line. What the commands do is elsewhere, since CLI11 is slow to compile.
#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "proxy/cli/serve.h"

namespace dogear::cli {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

struct ServeFlags {
  std::optional<std::string> file;
  std::map<std::string_view, std::optional<std::string>> values;
  std::vector<std::string> properties;

  // Flags override the file.
  Config config() const {
    Config config;
    if (file) read_config_file(*file, config);
    for (const Option& option : options()) {
      try {
        if (const auto& value = values.at(option.name)) option.set(config, *value);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("--{}: {}", option.name, error.what()));
      }
    }
    for (const std::string& property : properties) {
      const size_t equals = property.find('=');
      // The text is not repeated, in case it is a password.
      if (equals == std::string::npos) throw std::invalid_argument("-X needs PROPERTY=VALUE");
      config.client[property.substr(0, equals)] = property.substr(equals + 1);
    }
    return config;
  }
};

void add_serve(CLI::App& app) {
  CLI::App* command = app.add_subcommand("serve", "Run the proxy in front of a Kafka cluster");
  const auto flags = std::make_shared<ServeFlags>();
  for (const Option& option : options()) {
    command->add_option(fmt::format("--{}", option.name), flags->values[option.name], std::string(option.help))
        ->type_name(std::string(option.value_name))
        ->take_last();
  }
  command->add_option("--config", flags->file, "Settings in a TOML file, which flags override")->type_name("FILE");
  command->add_option("-X", flags->properties, "A librdkafka property for dogear's own client, as in kcat")
      ->type_name("PROPERTY=VALUE")
      ->allow_extra_args(false);
  command->callback([flags] { serve(flags->config()); });
}

int fail(std::string cause, int status) {
  std::ranges::replace(cause, '\n', ' ');
  fmt::print(stderr, "dogear: {}\n", cause);
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("A Kafka proxy that keeps consumer groups and their offsets", "dogear");
  app.set_version_flag("--version", "dogear " DOGEAR_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  add_serve(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) return fail("a command is needed; --help lists them", usage_status);
    return 0;
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : fail(error.what(), usage_status);
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), usage_status);
  } catch (const std::exception& error) {
    return fail(error.what(), failure_status);
  }
}

}  // namespace
}  // namespace dogear::cli

int main(int argc, char** argv) { return dogear::cli::run(argc, argv); }
