// Secrets come from files or the environment, since others can read a command line. No error repeats one.
#pragma once

#include <filesystem>
#include <string>

namespace dogear::config {

constexpr const char* http_token_variable = "DOGEAR_HTTP_TOKEN";
constexpr const char* peer_secret_variable = "DOGEAR_PEER_SECRET";
constexpr const char* previous_peer_secret_variable = "DOGEAR_PEER_SECRET_PREVIOUS";
constexpr const char* key_password_variable = "DOGEAR_KEY_PASSWORD";

// All of these throw std::runtime_error.

// A file in UTF-8, of at most 1 MiB.
std::string read_text_file(const std::filesystem::path& path);

// Whether one of the files that were read is a pipe, which gives its text only once.
bool has_read_a_pipe();

// From the file if one is named, without white space around it. Else from the variable, which may be unset.
std::string read_secret(const std::string& file, const std::string& variable);

// Empty if there is none.
std::string read_http_token(const std::string& file);

}  // namespace dogear::config
