// One command for one key on one backend. A multi-get is several, in a row.
//
// A request stands on two queues at once: its requester's, which owns it, and its backend's.
#pragma once

#include "proxy/net/inbox.h"
#include "proxy/net/loop.h"
#include "proxy/protocol/reply.h"
#include "proxy/request/failure.h"

namespace ketamux {

class Request;

// Gets exactly one on_ call for each request that a backend connection took, and never from within submit().
class Requester {
 public:
  // The reply lies in `input`, from which a large one can be moved. A miss of a retrieval is an END.
  virtual void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) = 0;
  virtual void on_failure(Request& request, Failure failure) = 0;
  // The reply had a value, and has_room_for() said no. The value is thrown away as it arrives.
  virtual void on_declined(Request& request) { on_failure(request, Failure::out_of_memory); }

  // A question, asked as soon as the line of a value is in.
  virtual bool has_room_for(Request& /*request*/, const protocol::Reply& /*start*/, size_t /*length*/) { return true; }

 protected:
  ~Requester() = default;
};

// A space, the key, the line and the echo follow the object in one piece of pooled memory.
class Request {
 public:
  struct Release {
    void operator()(Request* request) const {
      base::MemoryPool& pool = request->data.pool();
      const size_t size = request->footprint();
      request->~Request();
      pool.give_back(request, size);
    }
  };
  using Ptr = std::unique_ptr<Request, Release>;

  // Copies all of the command but its body.
  static Ptr make(base::MemoryPool& pool, const protocol::Command& command, std::string_view key,
                  Requester& requester) {
    const size_t size =
        base::MemoryPool::size_for(sizeof(Request) + 1 + key.size() + command.line.size() + command.echo.size());
    return Ptr(new (pool.take(size)) Request(pool, size, command, key, requester));
  }

  [[nodiscard]] std::string_view key() const { return {text(), key_size_}; }
  [[nodiscard]] std::string_view spaced_key() const { return {text() - 1, key_size_ + size_t{1}}; }
  [[nodiscard]] std::string_view line() const { return {text() + key_size_, line_size_}; }
  [[nodiscard]] std::string_view echo() const { return {text() + key_size_ + line_size_, echo_size_}; }
  [[nodiscard]] bool writes() const { return effect != protocol::Effect::reads; }
  [[nodiscard]] protocol::Command command() const {
    return {.verb = verb, .effect = effect, .time = time, .key = key(), .line = line(), .echo = echo()};
  }
  [[nodiscard]] size_t footprint() const { return footprint_; }

  Requester* requester;
  net::Buffer data;  // the body until it is sent, then the reply until its turn comes
  const protocol::Verb verb;
  const protocol::Effect effect;
  const protocol::Quiet quiet;
  const int32_t time;
  const protocol::BinaryTag binary;
  // A look or a delete of the proxy's own. It is not counted, and does no harm however late it runs.
  bool is_housekeeping = false;

  // The requester's.
  const bool oversized;
  bool ends_command = true;
  bool done = false;
  bool is_error = false;
  bool is_put_off = false;     // it waits to be sent again
  uint32_t put_off_bytes = 0;  // the length of a value that had to be dropped, if it can be asked for again
  uint32_t held_bytes = 0;
  uint32_t detour_bytes = 0;  // not 0 while it is on a detour: see Caller
  Request* next_of_requester = nullptr;
  net::Time arrived;

  // The pool's.
  uint64_t floor = 0;          // a hit at or below this CAS is a miss
  uint64_t cas_offset = 0;     // what the client sees is the backend's CAS plus this
  uint32_t config_number = 0;  // of the routes that sent it to the queue that it waits in
  bool needs_cas = false;      // an mg is to show the CAS, even with no floor
  bool fails_as_miss = false;

  // The backend connection's.
  Request* next_of_backend = nullptr;
  uint64_t stream_end = 0;  // where it ends in the bytes sent
  uint32_t tag = 0;         // the opaque that a meta command was sent with
  bool ends_line = true;
  bool is_sent_as_classic = false;  // a meta command that its server is too old for
  bool is_behind_silence = false;   // its backend had stopped answering, so no reply should wait for this one

 private:
  Request(base::MemoryPool& pool, size_t size, const protocol::Command& command, std::string_view key, Requester& owner)
      : requester(&owner),
        data(pool, net::Buffer::Use::single_message),
        verb(command.verb),
        effect(command.effect),
        quiet(command.quiet),
        time(command.time),
        binary(command.binary),
        oversized(command.oversized),
        footprint_(static_cast<uint16_t>(size)),
        key_size_(static_cast<uint8_t>(key.size())),
        line_size_(static_cast<uint16_t>(command.line.size())),
        echo_size_(static_cast<uint16_t>(command.echo.size())) {
    char* at = reinterpret_cast<char*>(this + 1);
    *at++ = ' ';
    at = std::copy(key.begin(), key.end(), at);
    at = std::copy(command.line.begin(), command.line.end(), at);
    std::copy(command.echo.begin(), command.echo.end(), at);
  }

  [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(this + 1) + 1; }

  uint16_t footprint_;
  uint8_t key_size_;
  uint16_t line_size_;
  uint16_t echo_size_;
};

// First in, first out, through one of a request's own links. It owns nothing.
template <Request* Request::*next>
class RequestQueue {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] Request* front() const { return first_; }
  [[nodiscard]] Request* back() const { return last_; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (Request* request = first_; request != nullptr; request = request->*next) visit(*request);
  }

  void push(Request& request) {
    request.*next = nullptr;
    (empty() ? first_ : last_->*next) = &request;
    last_ = &request;
    ++size_;
  }
  Request& pop() {
    Request& request = *first_;
    first_ = request.*next;
    base::prefetch(first_);
    --size_;
    return request;
  }

 private:
  Request* first_ = nullptr;
  Request* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace ketamux
