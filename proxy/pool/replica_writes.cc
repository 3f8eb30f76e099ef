#include "proxy/pool/replica_writes.h"

#include "proxy/base/pooled.h"
#include "proxy/pool/answers.h"
#include "proxy/pool/key_lock.h"

namespace ketamux::pool {

class ReplicaWrites::Write final : public base::ListNode, private Requester {
 public:
  Write(ViewKeeper& keeper, Request& original)
      : original_(original),
        lock_(keeper, original.hashed_key()),
        in_flight_(keeper, original.key(), keeper.current()->number, {}) {}
  void free() { base::destroy(lock_.memory(), *this); }

  bool take_lock() { return lock_.try_take(); }
  void send_to(Link& link) {
    Request::Ptr copy = Request::make(lock_.memory(), original_.command(), original_.hashed_key(), *this);
    copy->data.append_copy_of(original_.data);
    copy->arrived = original_.arrived;
    copy->is_bulky = original_.is_bulky;
    copy->cas_offset = link.cas_offset();
    link.send(*copy);
    visits_[sent_++] = {&link, std::move(copy)};
  }

 private:
  struct Visit {
    Link* link;
    Request::Ptr copy;
  };

  [[gnu::flatten]] void on_reply(Request& copy, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    if (merit_of(reply) > merit_) {
      merit_ = merit_of(reply);
      copy.data.assign(reply.bytes());
      answer_ = reply.moved_to(copy.data.view());
      original_.cas_offset = copy.cas_offset;
    }
    end_visit(copy, reply.code != protocol::Code::error);
  }
  void on_failure(Request& copy, Failure failure) override {
    failure_ = failure;
    end_visit(copy, false);
  }

  void end_visit(const Request& copy, bool is_accepted) {
    for (size_t i = 0; i < sent_ && !is_accepted; ++i) {
      if (visits_[i].copy.get() == &copy) visits_[i].link->journal().record(copy.key());
    }
    original_.server = copy.server;  // the last is the one that it waited for
    if (++ended_ == sent_) end();
  }

  // The lock and the key in it go before the original does.
  void end() {
    Request& original = original_;
    const protocol::Reply answer = answer_;
    const std::optional<Failure> failure = merit_ == 0 ? std::optional(failure_) : std::nullopt;
    const auto visits = std::move(visits_);
    free();
    if (failure) return original.caller->on_failure(original, *failure);
    original.data.clear();
    net::Inbox nothing(original.data.pool(), {});
    original.caller->on_reply(original, answer, nothing);
  }

  Request& original_;
  KeyLock lock_;
  ViewKeeper::WriteInFlight in_flight_;
  std::array<Visit, ring::kMostReplicas> visits_;
  size_t sent_ = 0;
  size_t ended_ = 0;
  int merit_ = 0;  // of the answer
  protocol::Reply answer_;
  Failure failure_ = Failure::no_backend;
};

ReplicaWrites::~ReplicaWrites() {
  while (!is_idle()) static_cast<Write&>(writes_.next()).free();
}

[[gnu::flatten]] bool ReplicaWrites::try_send(Request& request, const Replicas& replicas) {
  auto& write = base::make<Write>(keeper_.memory(), keeper_, request);
  // The journals are read under the lock, since its last holder may have written to them.
  const auto is_sound = [&](const Link* link) {
    return link->journal().is_clear(keeper_.current()->number) && !link->refusal(request.arrived);
  };
  if (!write.take_lock() || !std::ranges::all_of(replicas, is_sound)) {
    write.free();
    return false;
  }
  write.append_to(writes_);
  for (Link* const link : replicas) write.send_to(*link);
  return true;
}

}  // namespace ketamux::pool
