#include "protocol/frame.h"

#include <fmt/core.h>

namespace dogear::protocol {
namespace {

// A client must be able to read an ApiVersions reply before it knows which versions the broker has.
bool response_header_has_tags(const RequestHead& request) {
  return request.key != ApiKey::api_versions && request.format().flexible;
}

RequestHead read_head(Reader& reader) {
  reader.take(size_prefix);
  return {ApiKey{reader.read<int16_t>()}, reader.read<Version>(), reader.read<int32_t>()};
}

size_t begin_frame(Buffer& output) {
  const size_t start = output.size();
  Writer{output}(int32_t{0});
  return start;
}

}  // namespace

size_t frame_size(std::string_view bytes, size_t limit) {
  const auto size = Reader(bytes).read<int32_t>();
  if (size < 0 || static_cast<size_t>(size) > limit) {
    throw Malformed(fmt::format("a frame claims {} bytes, and the limit is {}", size, limit));
  }
  return size_prefix + size;
}

RequestHead read_request_head(std::string_view frame) {
  Reader reader(frame);
  return read_head(reader);
}

int32_t read_correlation(std::string_view response_frame) {
  Reader reader(response_frame);
  reader.take(size_prefix);
  return reader.read<int32_t>();
}

RequestFrame split_request(std::string_view frame) {
  Reader reader(frame);
  const RequestHead head = read_head(reader);
  const auto client_id = reader.read<std::optional<std::string_view>>();
  if (head.format().flexible) reader.skip_tags();
  return {head, client_id.value_or(""), reader.remaining()};
}

std::string_view response_body(std::string_view frame, const RequestHead& request) {
  Reader reader(frame);
  reader.take(size_prefix + sizeof request.correlation);
  if (response_header_has_tags(request)) reader.skip_tags();
  return reader.remaining();
}

size_t begin_request(Buffer& output, const RequestHead& head, std::string_view client_id) {
  const size_t start = begin_frame(output);
  Writer writer(output);
  writer(std::to_underlying(head.key));
  writer(head.version);
  writer(head.correlation);
  writer(client_id);
  if (head.format().flexible) writer.varint(0);
  return start;
}

size_t begin_response(Buffer& output, const RequestHead& request) {
  const size_t start = begin_frame(output);
  Writer writer(output);
  writer(request.correlation);
  if (response_header_has_tags(request)) writer.varint(0);
  return start;
}

void end_frame(Buffer& output, size_t start) {
  const int32_t size = big_endian(static_cast<int32_t>(output.size() - start - size_prefix));
  std::memcpy(output.data() + start, &size, sizeof size);
}

}  // namespace dogear::protocol
