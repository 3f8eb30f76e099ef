// One command for one key on one backend. A multi-get is several, in a row.
//
// A request stands on two queues at once: its requester's, which owns it, and its backend's.
#pragma once

#include "proxy/backend/failure.h"
#include "proxy/net/inbox.h"
#include "proxy/net/loop.h"
#include "proxy/protocol/stats_reply.h"
#include "proxy/protocol/tag.h"
#include "ring/hashed_key.h"

namespace ketamux {

using ring::HashedKey;

class Caller;
class Request;

// A value from this size on is *bulky*: it takes long enough on a wire to hold up what comes behind it.
constexpr size_t kBulkyBytes = size_t{32} << 10;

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
  // A short cut for a whole VALUE under kLargeBytes, with no floor to judge it by: has_room_for() and on_reply() in
  // one. If it says no, nothing has happened.
  virtual bool takes_small_hit(Request& /*request*/, const protocol::Reply& /*reply*/, net::Duration /*wait*/) {
    return false;
  }

 protected:
  ~Requester() = default;
};

// What a request has to do with the placeholders of leases: see filters/leases.h.
enum class Placeholders : uint8_t {
  unexpected,
  expected,  // its key's primary may hold one, which is no item
  wanted,    // it is about one, and takes it for an item
};

// A space, the key, the line, the echo and the prefix follow the object in one piece of pooled memory.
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
  static Ptr make(base::MemoryPool& pool, const protocol::Command& command, HashedKey key, Requester& requester,
                  std::string_view prefix = {}) {
    const size_t size = base::MemoryPool::size_for(sizeof(Request) + 1 + key.text.size() + command.line.size() +
                                                   command.echo.size() + prefix.size());
    return Ptr(new (pool.take(size)) Request(pool, size, command, key, requester, prefix));
  }

  [[nodiscard]] std::string_view key() const { return {text(), key_size_}; }
  [[nodiscard]] HashedKey hashed_key() const { return {hash, key()}; }
  [[nodiscard]] std::string_view spaced_key() const { return {text() - 1, key_size_ + size_t{1}}; }
  [[nodiscard]] std::string_view line() const { return {text() + key_size_, line_size_}; }
  [[nodiscard]] std::string_view echo() const { return {text() + key_size_ + line_size_, echo_size_}; }
  // What its route has stripped from the client's key.
  [[nodiscard]] std::string_view prefix() const { return {echo().end(), prefix_size_}; }
  // It may lie in `room`, which by default lasts to the end of the caller's expression.
  [[nodiscard]] std::string_view client_key(protocol::Line&& room = {}) const {
    return prefix_size_ == 0 ? key() : (room << prefix() << key()).view();
  }
  [[nodiscard]] bool writes() const { return effect != protocol::Effect::reads; }
  [[nodiscard]] protocol::Command command() const {
    return {
        .verb = verb, .effect = effect, .reading = reading, .time = time, .key = key(), .line = line(), .echo = echo()};
  }
  // Whether it keeps its order among its client's other such requests of the key, as all but plain reads do.
  [[nodiscard]] bool is_ordered() const { return reading != protocol::Reading::value; }
  void note_miss_cause(stats::Miss cause) { miss_cause = std::max(miss_cause, cause); }
  [[nodiscard]] size_t footprint() const { return footprint_; }

  // The fields are in groups by who writes them, and within those by size, so that they pack and are zeroed together.
  Requester* requester;
  net::Buffer data;  // the body until it is sent, then the reply until its turn comes
  const uint32_t hash;
  const int32_t time;
  const protocol::BinaryTag binary;
  const protocol::Verb verb;
  const protocol::Effect effect;
  const protocol::Reading reading;
  const protocol::Quiet quiet;
  const bool oversized;
  // A look or a delete of the proxy's own. It is not counted, and does no harm however late it runs.
  bool is_housekeeping = false;

  // The requester's.
  bool ends_command = true;
  bool done = false;
  bool is_error = false;
  bool is_deferred = false;       // it waits to be sent again
  bool follows_deferred = false;  // a token read that must not find an older item than an earlier one does
  bool is_on_slow_path = false;
  bool is_aside = false;
  bool is_bulky = false;        // or its reply is likely to be
  uint32_t deferred_bytes = 0;  // the length of a value that had to be dropped, if it can be asked for again
  uint32_t held_bytes = 0;
  uint32_t slow_path_bytes = 0;
  uint32_t sample_weight = 0;  // see Sampler
  Request* next_of_requester = nullptr;
  net::Time arrived;

  // The pool's.
  Caller* caller = nullptr;         // null for the proxy's own calls
  uint64_t floor = 0;               // a hit at or below this CAS is a miss
  uint64_t cas_offset = 0;          // what the client sees is the backend's CAS plus this
  uint64_t server = 0;              // the ServerId of the last that it went to
  protocol::ServerProcess process;  // if it is known, the request is sent to no other
  uint32_t config_number = 0;       // of the routes that sent it on the slow path
  bool needs_cas = false;           // an mg is to show the CAS, even with no floor
  bool fails_as_miss = false;
  Placeholders placeholders = Placeholders::unexpected;
  bool is_dropped_fill = false;                  // a set that is confirmed and was not stored
  stats::Miss miss_cause = stats::Miss::absent;  // if it should miss
  bool is_sent_again = false;                    // from behind a bulky value, or a gat that found no room

  // The backend connection's.
  bool continues_line = false;      // it is a key of a retrieval line, and not the last
  bool is_sent_as_classic = false;  // a meta command that its server is too old for
  bool is_behind_silence = false;   // its backend had stopped answering, so no reply should wait for this one
  protocol::Tag tag;
  Request* next_of_backend = nullptr;
  Request* duplicate = nullptr;  // an equal read that shares its reply, and may have a duplicate too
  uint64_t stream_end = 0;       // where it ends in the bytes sent

 private:
  Request(base::MemoryPool& pool, size_t size, const protocol::Command& command, HashedKey key, Requester& owner,
          std::string_view prefix)
      : requester(&owner),
        data(pool, net::Buffer::Use::single_message),
        hash(key.hash),
        time(command.time),
        binary(command.binary),
        verb(command.verb),
        effect(command.effect),
        reading(command.reading),
        quiet(command.quiet),
        oversized(command.oversized),
        footprint_(static_cast<uint16_t>(size)),
        key_size_(static_cast<uint8_t>(key.text.size())),
        prefix_size_(static_cast<uint8_t>(prefix.size())),
        line_size_(static_cast<uint16_t>(command.line.size())),
        echo_size_(static_cast<uint16_t>(command.echo.size())) {
    char* at = reinterpret_cast<char*>(this + 1);
    *at++ = ' ';
    at = base::copy_short(at, key.text);
    at = base::copy_short(at, command.line);
    if (!command.echo.empty()) at = base::copy_short(at, command.echo);
    prefix.copy(at, prefix.size());
  }

  [[nodiscard]] const char* text() const { return reinterpret_cast<const char*>(this + 1) + 1; }

  uint16_t footprint_;
  uint8_t key_size_;
  uint8_t prefix_size_;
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

  // Puts what `choose` gives for each request in its place.
  template <typename Choose>
  void replace_each(Choose choose) {
    for (Request** link = &first_; *link != nullptr; link = &(last_->*next)) {
      Request* const after = (*link)->*next;
      last_ = *link = &choose(**link);
      last_->*next = after;
    }
  }
  void replace_front(Request& request) {
    request.*next = first_->*next;
    if (last_ == first_) last_ = &request;
    first_ = &request;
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
