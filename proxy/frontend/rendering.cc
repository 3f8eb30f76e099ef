#include "proxy/frontend/rendering.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/binary_reply.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/meta_reply.h"

namespace ketamux::frontend {
namespace {

using protocol::Code;
using protocol::Line;
using protocol::Reply;
using protocol::Verb;

// False if the VALUE line can go as it came. It cannot if the proxy alone asked for the CAS, or the CAS has an offset.
bool rewrite_cas(const Request& request, const Reply& reply, Line& line) {
  const bool wants_cas = request.verb == Verb::gets || request.verb == Verb::gats;
  if ((wants_cas ? request.cas_offset : request.floor) == 0 || request.verb == Verb::gat) return false;
  line << reply.line.substr(0, reply.line.rfind(' '));
  if (wants_cas) line << ' ' << protocol::shifted(reply.cas(), request.cas_offset);
  line << protocol::kCrlf;
  return true;
}

void append_reply(std::string_view start, std::string_view value, size_t trailer, net::Inbox& input, net::Buffer& out) {
  if (value.size() < net::kLargeBytes) out.reserve(start.size() + value.size());
  out.append(start);
  input.move_to(out, value, trailer);
}

// For the replies that name their key, which the client is to get as it wrote it. False for all others.
[[gnu::noinline]] bool render_with_prefix(const Request& request, const Reply& reply, net::Inbox& input,
                                          net::Buffer& out) {
  Line line;
  if (request.binary.is_set) {
    const std::string_view value =
        write_binary_reply(request.binary, request.client_key(), reply, request.cas_offset, line);
    append_reply(line.view(), value, protocol::kCrlf.size(), input, out);
    return true;
  }
  if (reply.code != Code::value && reply.code != Code::me) return false;
  Line given;
  if (reply.code == Code::me || !rewrite_cas(request, reply, given)) given << reply.line << protocol::kCrlf;
  std::string_view rest = given.view();
  line << protocol::next_token(rest) << ' ';
  if (rest.starts_with(request.spaced_key()) && rest[request.spaced_key().size()] == ' ') {
    line << request.prefix() << rest.substr(1);
  } else {
    protocol::next_token(rest);
    protocol::encode_key(request.client_key(), line);
    line << rest;
  }
  append_reply(line.view(), reply.body, 0, input, out);
  return true;
}

}  // namespace

void render_reply(const Request& request, const Reply& reply, net::Inbox& input, net::Buffer& out) {
  if (!request.prefix().empty() && render_with_prefix(request, reply, input, out)) return;
  Line line;
  if (request.binary.is_set) {
    if (reply.code == Code::ok) return;
    const std::string_view value = write_binary_reply(request.binary, request.key(), reply, request.cas_offset, line);
    return append_reply(line.view(), value, protocol::kCrlf.size(), input, out);
  }
  if (reply.code == Code::end || reply.code == Code::ok || is_hidden(request.verb, request.quiet, reply.code)) return;
  if (has_meta_flags(request.verb)) {
    const bool keeps_cas = request.cas_offset == 0 || request.reading == protocol::Reading::value;
    const std::string_view as_given =
        reply.code == Code::va && keeps_cas ? line_without_tag(reply, request.echo()) : "";
    if (as_given.empty()) {
      write_meta_line(reply, request.echo(), request.cas_offset, line);
    } else {
      line << as_given << protocol::kCrlf;
    }
  } else if (reply.code != Code::value || !rewrite_cas(request, reply, line)) {
    return input.move_to(out, reply.bytes());
  }
  append_reply(line.view(), reply.body, 0, input, out);
}

void render_miss(const Request& request, net::Buffer& out) {
  Line line;
  if (request.binary.is_set) {
    write_binary_reply(request.binary, request.client_key(), protocol::kMiss, 0, line);
  } else if (!is_retrieval(request.verb) && !is_hidden(request.verb, request.quiet, Code::en)) {
    write_meta_line(protocol::kMetaMiss, request.echo(), 0, line);
  }
  out.append(line.view());
}

void render_error(const Request& request, std::string_view line, net::Buffer& out) {
  if (!request.binary.is_set) return out.append(line);
  Line packet;
  write_binary_error(request.binary, line, packet);
  out.append(packet.view());
}

void render_ending(const Request& request, net::Buffer& out) {
  if (!request.binary.is_set) {
    if (is_retrieval(request.verb)) out.append(protocol::answer::kEnd);
    if (request.verb == Verb::flush_all) out.append(protocol::answer::kOk);
  } else if (request.verb == Verb::flush_all && !operation_of(request.binary).is_quiet) {
    Line packet;
    out.append(write_packet(request.binary, {}, packet).view());
  }
}

}  // namespace ketamux::frontend
