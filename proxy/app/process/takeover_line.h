// The connection between a running process and its successor, on an abstract Unix socket that is named after the admin
// address. Its calls block, and throw Broken if the peer has gone or does not go on in time.
//
//   running process                          successor
//   version, meeting, listener..., offer  >
//                                         <  pause
//   client..., cleared_keys, state        >              the running process stands still from here
//                                         <  ready
//   serve, and the end of the line        >              only now may the successor serve
#pragma once

#include "conf/config.h"
#include "proxy/app/process/sockets.h"
#include "proxy/frontend/client_state.h"
#include "proxy/net/event_loop.h"

namespace ketamux::process {

// Any change of the messages takes a new one.
constexpr std::string_view kTakeoverVersion = "2";

net::Endpoint meeting_point(const conf::Address& admin);

// A message's first byte. The rest is its text, and a descriptor may come with it. None is 'E', on which a successor
// of version 1 would begin to serve.
enum class MessageKind : char {
  version = 'V',
  meeting = 'M',   // the socket on which they met
  listener = 'L',  // a listening socket, and its address
  offer = 'O',     // how many milliseconds the pause may take
  pause = 'W',
  client = 'C',
  cleared_keys = 'K',
  state = 'T',
  ready = 'R',
  serve = 'G',
  part = 'P',  // of the text of the next message, which is too long for one
};

struct Message {
  MessageKind kind;
  std::string text;
  net::Descriptor descriptor;
};

// All of it but the descriptor.
std::string write_client(const frontend::ClientState& client);
frontend::ClientState read_client(std::string_view text);

class TakeoverLine {
 public:
  // Its text is a clause about the peer.
  struct Broken : std::runtime_error {
    using runtime_error::runtime_error;
  };

  TakeoverLine(net::Descriptor connected, net::Duration patience)
      : socket_(std::move(connected)), patience_(patience) {}

  void send(MessageKind kind, std::string_view text = "", int descriptor = -1);
  Message receive();
  void expect(MessageKind kind);
  // Calls `callback`, which may destroy the line, when a message or the end of the line has come.
  void when_readable(net::EventLoop& loop, std::function<void()> callback);
  // Returns when that is so, or else after `patience`.
  void wait_until_readable(net::Duration patience) const;

 private:
  net::Descriptor socket_;
  net::Duration patience_;  // for each message
  std::function<void()> on_readable_;
  net::Event readable_;
};

}  // namespace ketamux::process
