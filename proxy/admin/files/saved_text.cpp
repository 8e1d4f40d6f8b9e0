#include "proxy/admin/files/saved_text.h"

#include <iconv.h>

#include <cstdint>
#include <stdexcept>

namespace dogear::admin {

namespace {

// Windows PowerShell's ">" and Excel's "Unicode text" write UTF-16.
std::string from_utf16(std::string_view text) {
  std::string output(text.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(text.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): iconv only reads it
  char* to = output.data();
  size_t from_left = text.size();
  size_t to_left = output.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &from, &from_left, &to, &to_left);
    iconv_close(converter);
  }
  if (from_left != 0) throw std::invalid_argument("the file's UTF-16 cannot be decoded; save it as UTF-8");
  output.resize(output.size() - to_left);
  return output;
}

}  // namespace

std::string_view as_utf8(std::string_view text, std::string& room) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    room = from_utf16(text);
    text = room;
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return text;
}

}  // namespace dogear::admin
