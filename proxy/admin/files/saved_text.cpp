#include "proxy/admin/files/saved_text.h"

#include <cstdint>
#include <stdexcept>

#include <boost/locale/encoding_utf.hpp>

namespace dogear::admin {

namespace {

// Windows PowerShell's ">" and Excel's "Unicode text" write UTF-16. iconv would load a module, which the static binary
// may not find.
std::string from_utf16(std::string_view text) {
  constexpr const char* message = "the file's UTF-16 cannot be decoded; save it as UTF-8";
  if (text.size() % 2 != 0) throw std::invalid_argument(message);
  const size_t high = text.starts_with('\xFE') ? 0 : 1;
  std::u16string units;
  for (size_t at = 2; at < text.size(); at += 2) {
    units +=
        static_cast<char16_t>(static_cast<uint8_t>(text[at + high]) << 8 | static_cast<uint8_t>(text[at + 1 - high]));
  }
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    throw std::invalid_argument(message);
  }
}

}  // namespace

std::string_view as_utf8(std::string_view text, std::string& buffer) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    buffer = from_utf16(text);
    text = buffer;
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return text;
}

}  // namespace dogear::admin
