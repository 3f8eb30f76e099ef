// Finds the reads that can share a reply, among requests that leave for a backend together.
//
// Only requests that are not yet sent share one, so the backend reads the item after each of them has come in. A read
// that joined one in flight could miss a write that another thread or proxy has confirmed meanwhile.
#pragma once

#include "proxy/backend/request.h"

namespace ketamux::backend {

// The proxy asks for the item's CAS for its own needs too, whether or not the client did.
inline bool asks_for_cas(const Request& request) {
  return request.reading == protocol::Reading::token || request.floor != 0 ||
         (request.needs_cas && request.verb == protocol::Verb::mg);
}

class EqualReads {
 public:
  explicit EqualReads(size_t requests) : mask_(std::min(std::bit_ceil(8 * requests), latest_.size()) - 1) { clear(); }

  // Give it each request in order. True if that has become the duplicate of an earlier one, and is not to be sent.
  bool joins_earlier(Request& request) {
    const size_t slot = request.hash & mask_;
    if (request.reading == protocol::Reading::particular) {  // any write is
      marks_[slot] = 0;
      if (request.verb == protocol::Verb::flush_all) clear();
      return false;
    }
    const auto mark = static_cast<uint8_t>(request.hash >> 11 | 1);
    Request* const earlier = std::exchange(marks_[slot], mark) == mark ? latest_[slot] : nullptr;
    latest_[slot] = &request;
    if (earlier == nullptr || earlier == &request || !is_equal(*earlier, request)) return false;
    earlier->duplicate = &request;
    return true;
  }

 private:
  static bool is_equal(const Request& one, const Request& other) {
    const auto text_of = [](const Request& read) { return is_retrieval(read.verb) ? read.key() : read.line(); };
    return is_retrieval(one.verb) == is_retrieval(other.verb) && asks_for_cas(one) == asks_for_cas(other) &&
           text_of(one).size() == text_of(other).size() && base::is_copy_of(text_of(one).data(), text_of(other));
  }
  void clear() { std::fill_n(marks_.begin(), mask_ + 1, 0); }

  std::array<Request*, 2048> latest_;  // by hash; a collision only costs the sharing
  std::array<uint8_t, 2048> marks_;    // more bits of that hash, or 0 for an empty slot
  size_t mask_;
};

}  // namespace ketamux::backend
