#include "proxy/verify/process.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::verify {
namespace {

std::atomic<bool> interrupted = false;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables): a signal sets it

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words)
    pointers.push_back(const_cast<char*>(word.c_str()));  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> all;
  for (char** one = environ; *one != nullptr; ++one) {
    const std::string variable = *one;
    if (!changes.contains(variable.substr(0, variable.find('=')))) all.push_back(variable);
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) all.push_back(fmt::format("{}={}", name, value));
  }
  return all;
}

// Group 0 is a new one. A standard stream that is not given is /dev/null.
pid_t spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment, pid_t group,
            const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup end = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  for (int stream = 0; stream < 3; ++stream) {
    streams[stream] >= 0 ? posix_spawn_file_actions_adddup2(&actions, streams[stream], stream)
                         : posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  sigset_t all{};
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t process = -1;
  if (const int error = posix_spawnp(&process, command.front().c_str(), &actions, &attributes,
                                     pointers_to(command).data(), pointers_to(environment).data()))
    throw std::system_error(error, std::generic_category(), "cannot start " + protocol::quoted(command.front()));
  return process;
}

// The processes for which the content of /proc/PID/`file` fits.
std::vector<pid_t> processes_with(const char* file, const std::function<bool(const std::string&)>& fits) {
  std::vector<pid_t> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t process = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &process)) continue;
    std::ostringstream content;
    if (content << std::ifstream(entry.path() / file).rdbuf() && fits(content.str())) found.push_back(process);
  }
  return found;
}

std::vector<pid_t> own_children() {
  return processes_with("stat", [](const std::string& status) {
    char state = 0;
    pid_t parent = 0;
    std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent;
    return parent == getpid();
  });
}

// All of a command's processes inherit this variable, so even those that leave its process group can be found.
constexpr const char* mark_variable = "DOGEAR_PROCESS_MARK";

constexpr const char* clean_up_script = R"(
trap '' TERM
read -r _
for file in $(grep -lsxz "$0" /proc/[0-9]*/environ); do
  process=${file#/proc/}
  kill -s KILL "${process%/*}"
done
kill -s KILL 0)";

}  // namespace

File::File(int descriptor, const std::string& what) : descriptor_(descriptor) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + what);
}

File File::to_append(const std::filesystem::path& path) {
  return {open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), protocol::quoted(path.string())};
}

std::pair<File, File> File::pipe() {
  std::array ends{-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {File(ends[0], "a pipe"), File(ends[1], "a pipe")};
}

std::pair<File, File> File::terminal() {
  int ours = -1;
  int theirs = -1;
  termios raw{};
  cfmakeraw(&raw);
  openpty(&ours, &theirs, nullptr, &raw, nullptr);
  fcntl(ours, F_SETFL, O_NONBLOCK);
  return {File(ours, "a terminal"), File(theirs, "a terminal")};
}

std::string File::take() const {
  constexpr size_t most_at_once = size_t{4} << 20;  // a writer may never pause
  std::string text;
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; text.size() < most_at_once && (size = read(get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), size);
  return text;
}

void File::write(std::string_view text) const { std::ignore = ::write(get(), text.data(), text.size()); }

// The group's leader is a shell that waits for this process to end, however it does, and then kills the others.
Process::Process(const std::vector<std::string>& command, std::map<std::string, std::string> environment,
                 const File& output, const File& errors) {
  std::random_device random;
  mark_ = fmt::format("{}={}", mark_variable, environment[mark_variable] = fmt::format("{}-{}", random(), random()));
  auto [read_end, write_end] = File::pipe();
  fcntl(read_end.get(), F_SETFL, 0);
  parent_pipe_ = std::move(write_end);
  group_ = spawn({"/bin/sh", "-c", clean_up_script, mark_}, {"PATH=/usr/bin:/bin"}, 0, {read_end.get(), -1, -1});
  absl::Cleanup give_up = [&] { kill(); };
  process_ = spawn(command, environment_with(environment), group_, {-1, output.get(), errors.get()});
  std::move(give_up).Cancel();
}

std::function<void(int)> Process::signaller() const {
  return [group = group_, mark = mark_ + '\0'](int signal) {
    killpg(group, signal);
    for (const pid_t one : processes_with("environ", [&](const std::string& all) { return all.contains(mark); })) {
      if (getpgid(one) != group) ::kill(one, signal);
    }
  };
}

void Process::kill() {
  if (group_ < 0) return;
  const bool runs = process_ >= 0 && !ending();
  signaller()(SIGKILL);
  // It may have left the group, and cleared its environment.
  if (runs && ::kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
  while (waitpid(-group_, nullptr, 0) > 0) {
  }
  group_ = -1;
  if (runs) ending_ = "was killed";
}

const std::optional<std::string>& Process::ending() {
  if (int status = 0; !ending_ && waitpid(process_, &status, WNOHANG) == process_) {
    has_succeeded_ = status == 0;
    ending_ = WIFEXITED(status) ? fmt::format("exited with status {}", WEXITSTATUS(status))
                                : fmt::format("was ended by signal {}", WTERMSIG(status));
  }
  return ending_;
}

Supervision::Supervision() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::ignore = std::signal(number, [](int) { interrupted = true; });
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

Supervision::~Supervision() {
  for (std::vector<pid_t> children = own_children(); !children.empty(); children = own_children()) {
    const auto has_ended = [](pid_t child) {
      return ::kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child;
    };
    if (std::ranges::count_if(children, has_ended) == 0) return;
  }
}

void Supervision::check() {
  if (interrupted) throw std::runtime_error("it was interrupted");
}

}  // namespace dogear::verify
