// Preloaded into dogear. While the folder that FAILING_DISK names has a file called "full", every disk has no free
// space; while it has one called "broken", every fdatasync fails; while it has one called "hung", they wait.
#include <dlfcn.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace {

bool switched_on(const char* fault) {
  const char* folder = std::getenv("FAILING_DISK");
  return folder != nullptr && access((std::string(folder) + "/" + fault).c_str(), F_OK) == 0;
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" int fdatasync(int descriptor) {
  while (switched_on("hung")) usleep(10'000);
  if (!switched_on("broken")) return original<int(int)>("fdatasync")(descriptor);
  errno = EIO;
  return -1;
}

extern "C" int statvfs(const char* path, struct statvfs* result) noexcept {
  const int status = original<int(const char*, struct statvfs*)>("statvfs")(path, result);
  if (switched_on("full")) result->f_bavail = result->f_bfree = 0;
  return status;
}
