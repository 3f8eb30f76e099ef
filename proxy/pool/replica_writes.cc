#include "proxy/pool/replica_writes.h"

#include "proxy/base/pooled.h"
#include "proxy/pool/key_lock.h"
#include "proxy/pool/key_places.h"
#include "proxy/protocol/cas.h"

namespace ketamux::pool {

namespace {

// A follower's clock may tick up to a second after the primary's, and its item must not be the one to last longer.
protocol::Command for_followers(const protocol::Command& command, protocol::Line& line) {
  const std::string_view digits = is_storage(command.verb) ? exptime_in(command) : "";
  const int32_t exptime = digits.empty() || digits == "0" ? 0 : protocol::parse_i32(digits).value_or(0);
  if (exptime <= 0) return command;
  return with_number(command, digits, exptime == 1 || exptime == protocol::kLongestDelay + 1 ? -1 : exptime - 1, line);
}

}  // namespace

class ReplicaWrites::Write final : public base::ListNode, private Requester {
 public:
  Write(ReplicaWrites& owner, Request& original)
      : owner_(owner),
        original_(original),
        lock_(owner.keeper_, original.hashed_key()),
        in_flight_(std::in_place, owner.keeper_, original.key()) {}
  [[nodiscard]] base::MemoryPool& memory() const { return lock_.memory(); }
  void free() { base::destroy(lock_.memory(), *this); }

  bool take_lock() { return lock_.try_take(); }
  void send_to(const Target& target, const protocol::Command& command) {
    Link& link = *target.link;
    Request::Ptr copy = Request::make(lock_.memory(), command, original_.hashed_key(), *this);
    copy->data.append_copy_of(original_.data);
    copy->arrived = original_.arrived;
    copy->is_bulky = original_.is_bulky;
    copy->cas_offset = target.cas_offset;
    if (sent_ == 0) copy->process = link.process(copy->is_bulky);
    link.send(*copy);
    visits_[sent_++] = {&link, std::move(copy)};
  }

 private:
  struct Visit {
    Link* link;
    Request::Ptr copy;
  };

  [[gnu::flatten]] void on_reply(Request& copy, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    // The client gets the reply of the first place that accepts the write, or else the first error.
    const bool is_accepted = reply.code != protocol::Code::error;
    if (const size_t rank = index_of(copy) + (is_accepted ? 0 : sent_); rank < rank_) {
      rank_ = rank;
      copy.data.assign(reply.bytes());
      answer_ = reply.moved_to(copy.data.view());
      original_.cas_offset = copy.cas_offset;
    }
    end_visit(copy, is_accepted);
  }
  void on_failure(Request& copy, Failure failure) override {
    failure_ = failure;
    end_visit(copy, false);
  }

  [[nodiscard]] size_t index_of(const Request& copy) const {
    size_t index = 0;
    while (visits_[index].copy.get() != &copy) ++index;
    return index;
  }
  void end_visit(const Request& copy, bool is_accepted) {
    Visit& visit = visits_[index_of(copy)];
    if (!is_accepted) visit.link->journal().record(copy.key());
    if (!is_accepted) missed_ |= 1U << index_of(copy);
    original_.server = copy.server;  // the last is the one that it waited for
    if (++ended_ != sent_) return;
    missed_ == 0 || rank_ >= sent_ ? end() : owner_.tasks_.start(end_when_owed());
  }

  [[gnu::noinline]] base::Task<> end_when_owed() {
    const std::shared_ptr<const LinkedView> view = owner_.keeper_.current();  // it keeps the links
    ring::Few<Miss, ring::kMostReplicas> misses;
    for (size_t i = 0; i < sent_; ++i) {
      if ((missed_ >> i & 1) != 0 && view->links.contains(visits_[i].link->id()))
        misses.push_back(Miss::record(*visits_[i].link, original_.key()));
    }
    in_flight_.reset();
    const bool is_owed = co_await owner_.keeper_.wait_until_owed(*view, misses, original_.key());
    if (!is_owed) {
      KeyPlaces(owner_.keeper_, original_.hashed_key(), {}).journal_all();
      rank_ = SIZE_MAX;
    }
    end();
  }

  // The lock and the key in it go before the original does.
  void end() {
    Request& original = original_;
    const protocol::Reply answer = answer_;
    const bool has_failed = rank_ == SIZE_MAX;
    const Failure failure = failure_;
    const auto visits = std::move(visits_);
    free();
    if (has_failed) return original.caller->on_failure(original, failure);
    original.data.clear();
    net::Inbox nothing(original.data.pool(), {});
    original.caller->on_reply(original, answer, nothing);
  }

  ReplicaWrites& owner_;
  Request& original_;
  KeyLock lock_;
  std::optional<ViewKeeper::WriteInFlight> in_flight_;
  std::array<Visit, ring::kMostReplicas> visits_;
  size_t sent_ = 0;
  size_t ended_ = 0;
  unsigned missed_ = 0;     // a bit for each visit
  size_t rank_ = SIZE_MAX;  // of the answer
  protocol::Reply answer_;
  Failure failure_ = Failure::no_backend;
};

ReplicaWrites::~ReplicaWrites() {
  tasks_.abandon();
  while (!is_idle()) static_cast<Write&>(writes_.next()).free();
}

[[gnu::flatten]] bool ReplicaWrites::try_send(Request& request, const Targets& targets) {
  auto& write = base::make<Write>(keeper_.memory(), *this, request);
  // The journals are read under the lock, since its last holder may have written to them.
  const auto is_sound = [&](const Target& target) {
    return target.link->journal().is_clear(keeper_.current()->number) && !target.link->refusal(request.arrived);
  };
  if (!write.take_lock() || !std::ranges::all_of(targets, is_sound) ||
      targets[0].link->has_restarted(request.is_bulky)) {
    write.free();
    return false;
  }
  write.append_to(writes_);
  write.send_to(targets[0], request.command());
  protocol::Line line;
  const protocol::Command following = for_followers(request.command(), line);
  for (size_t i = 1; i < targets.size(); ++i) write.send_to(targets[i], following);
  return true;
}

}  // namespace ketamux::pool
