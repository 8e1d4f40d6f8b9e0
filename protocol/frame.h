// A frame is an int32 size, a header and a message.
#pragma once

#include <string_view>

#include "protocol/apis.h"

namespace dogear::protocol {

constexpr size_t size_prefix = 4;

// The size of the frame that `bytes` begins, prefix included. Throws Malformed if it is over `limit`.
size_t frame_size(std::string_view bytes, size_t limit);

// The start of every request's header, enough to route it.
struct RequestHead {
  static constexpr size_t size = 8;

  ApiKey key{};
  Version version = 0;
  int32_t correlation = 0;

  Format format() const { return api(key).format(version); }
};

// These take frames with their size prefix, and throw Malformed.
RequestHead read_request_head(std::string_view frame);
int32_t read_correlation(std::string_view response_frame);

// Views into a request's frame.
struct RequestFrame {
  RequestHead head;
  std::string_view client_id;  // empty if null
  std::string_view body;
};

// The API must be a known one. A frame that is cut short inside its body gives as much of the body as it has.
RequestFrame split_request(std::string_view frame);

std::string_view response_body(std::string_view frame, const RequestHead& request);

// Each begins a frame and gives its position, for `end_frame`.
size_t begin_request(Buffer& output, const RequestHead& head, std::string_view client_id);
size_t begin_response(Buffer& output, const RequestHead& request);
void end_frame(Buffer& output, size_t start);

template <class Request>
void write_request(Buffer& output, const RequestHead& head, std::string_view client_id, const Request& request) {
  const size_t start = begin_request(output, head, client_id);
  Writer(output, head.format())(request);
  end_frame(output, start);
}

template <class Response>
void write_response(Buffer& output, const RequestHead& request, const Response& response) {
  const size_t start = begin_response(output, request);
  Writer(output, request.format())(response);
  end_frame(output, start);
}

template <class Response>
Response read_response(std::string_view frame, const RequestHead& request) {
  return decode<Response>(response_body(frame, request), request.format());
}

}  // namespace dogear::protocol
