// Child processes that do not outlive the run, even if that is killed.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proxy/net/owned_descriptor.h"

namespace dogear::verify {

// An open file, which is not passed on to children unless they are given it. Throws std::system_error.
class File {
 public:
  File() = default;
  File(int descriptor, const std::string& what);

  static File to_append(const std::filesystem::path& path);
  // Each gives the end to read, which never blocks, and the end to write. Programs write whole lines to a terminal at
  // once, where they would keep them back from a pipe, and lose them when they are killed.
  static std::pair<File, File> pipe();
  static std::pair<File, File> terminal();

  int get() const { return descriptor_.get(); }
  std::string take() const;  // all that has arrived
  void write(std::string_view text) const;

 private:
  OwnedDescriptor descriptor_;
};

// A command, with all that it starts, in a process group of its own.
class Process {
 public:
  // An empty value takes a variable out of the environment.
  Process(const std::vector<std::string>& command, std::map<std::string, std::string> environment, const File& output,
          const File& errors);
  Process(Process&&) = delete;
  ~Process() { kill(); }

  // A function that sends a signal to all of the command's processes. Any thread may call it.
  std::function<void(int)> signaller() const;
  void kill();  // and waits until all are gone

  // How the command ended, such as "exited with status 1". Null while it runs.
  const std::optional<std::string>& ending();
  bool has_succeeded() const { return has_succeeded_; }

 private:
  File parent_pipe_;  // closes when this process ends, which wakes the clean-up shell
  std::string mark_;  // NAME=VALUE in the environment of all of the command's processes
  pid_t group_ = -1;
  pid_t process_ = -1;
  std::optional<std::string> ending_;
  bool has_succeeded_ = false;
};

// While it lives, SIGINT, SIGTERM and SIGHUP only make `check` throw, and orphans become this process's children. Its
// destructor kills all remaining children, including those that have left their process groups.
class Supervision {
 public:
  Supervision();
  Supervision(Supervision&&) = delete;
  ~Supervision();

  static void check();
};

}  // namespace dogear::verify
