#include "proxy/client/rendering.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/binary_reply.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/meta_reply.h"

namespace ketamux::client {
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

}  // namespace

void render_reply(const Request& request, const Reply& reply, net::Inbox& input, net::Buffer& out) {
  Line line;
  if (request.binary.is_set) {
    if (reply.code == Code::ok) return;
    const std::string_view value = write_binary_reply(request.binary, request.key(), reply, request.cas_offset, line);
    out.append(line.view());
    return input.move_to(out, value, protocol::kCrlf.size());
  }
  if (reply.code == Code::end || reply.code == Code::ok || is_hidden(request.verb, request.quiet, reply.code)) return;
  if (has_meta_flags(request.verb)) {
    write_meta_line(reply, request.echo(), request.cas_offset, line);
  } else if (reply.code != Code::value || !rewrite_cas(request, reply, line)) {
    return input.move_to(out, reply.bytes());
  }
  out.append(line.view());
  input.move_to(out, reply.body);
}

void render_miss(const Request& request, net::Buffer& out) {
  Line line;
  if (request.binary.is_set) {
    write_binary_reply(request.binary, request.key(), protocol::kMiss, 0, line);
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

}  // namespace ketamux::client
