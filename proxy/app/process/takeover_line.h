// The connection between a running process and its successor. No call on it blocks.
//
// They meet on an abstract Unix socket that is named after the admin address. Later releases must go on understanding
// these messages, and must ignore kinds that they do not know.
#pragma once

#include <deque>

#include "conf/config.h"
#include "proxy/app/process/local_socket.h"
#include "proxy/net/event_loop.h"

namespace ketamux::process {

net::Endpoint meeting_point(const conf::Address& admin);

// A message's first byte. The rest is its text, and a descriptor may come with it.
enum class MessageKind : char {
  meeting = 'M',    // the socket on which they met
  listener = 'L',   // a listening socket
  suspect = 'S',    // a backend that may hold stale values
  has_state = 'K',  // the first release has none, and takes any answer but `ready` for a refusal
  end_of_offer = 'E',
  wants_state = 'W',  // from the successor
  part = 'P',         // of the text of the next message, which is too long for one
  state = 'T',
  journals = 'J',   // what has been added to them since
  ready = 'R',      // from the successor
  dismissed = 'D',  // it took too long to get ready, and must not serve
  client = 'C',     // a client, with the listener that it came in by
  user = 'U',       // the same, if it has logged in
  login = 'G',      // the LoginId of the next `user`
};

struct Message {
  MessageKind kind;
  std::string text;  // mostly an address
  net::Descriptor descriptor;
};

class TakeoverLine {
 public:
  // `on_message` gets each message, and nothing when the peer has closed the line. It may destroy the line.
  using Handler = std::function<void(std::optional<Message>)>;

  TakeoverLine(net::EventLoop& loop, net::Descriptor connected, Handler on_message);

  // Messages that the socket has no room for wait, in order. `owner` keeps `descriptor` open until then.
  void send(MessageKind kind, std::string_view text = "", int descriptor = -1,
            std::shared_ptr<const void> owner = nullptr);
  // Calls `done` when no message waits any more, because all are sent or the peer has gone.
  void when_sent(std::function<void()> done);
  // Passes on the next message if one has arrived. The loop calls it too.
  void receive();
  // For use before the loop runs. False if nothing arrives in time.
  [[nodiscard]] bool wait_for_message(std::chrono::milliseconds patience) const;

 private:
  struct Outgoing {
    std::string bytes;
    int descriptor;
    std::shared_ptr<const void> owner;
  };

  void send_waiting();

  net::Descriptor socket_;
  Handler on_message_;
  std::deque<Outgoing> waiting_;
  std::string parts_;
  std::function<void()> when_sent_;
  net::Event readable_;
  net::Event writable_;
};

}  // namespace ketamux::process
