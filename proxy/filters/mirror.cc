#include "proxy/filters/mirror.h"

#include "proxy/base/pooled.h"
#include "proxy/filters/go_between.h"
#include "proxy/stats/latency.h"

namespace ketamux::filters {
namespace {

using Name = stats::Mirror;

// A longer one is thrown away as it arrives.
constexpr size_t kLongestValueRead = 1024;

struct Answer {
  bool is_hit;
  net::Duration wait;
};

}  // namespace

// A request and its shadow. It ends when both have.
class Shadows::Pair final : public GoBetween, public base::ListNode {
 public:
  Pair(Shadows& owner, const Request& request, Caller& caller, std::shared_ptr<Counters> counters)
      : GoBetween(caller),
        number(owner.cast_++),
        owner_(owner),
        counters_(std::move(counters)),
        shadow_(Request::make(memory(), request.command(), request.hashed_key(), side_)) {
    shadow_->data.append_copy_of(request.data);
    shadow_->arrived = request.arrived;
    count_bytes(sizeof(Pair) + shadow_->footprint() + request.data.size());
    append_to(owner.pairs_);
  }

  void send_shadow(Handler& mirror) { mirror.submit(*shadow_, side_); }
  void free() {
    owner_.bytes_ -= bytes_;
    memory().discharge(charged_);
    owner_.pair_ended_.pulse();
    base::destroy(memory(), *this);
  }

  const uint64_t number;

 private:
  // The shadow's caller. It never holds a shadow back, so on the slow path one may overtake another.
  struct Side final : Caller {
    explicit Side(Pair& its_pair) : pair(its_pair) {}

    void on_reply(Request& /*shadow*/, const protocol::Reply& reply, net::Inbox& /*input*/) override {
      pair.end_shadow(pair.answer_in(reply));
    }
    void on_declined(Request& /*shadow*/) override { pair.end_shadow(Answer{true, pair.wait()}); }
    void on_failure(Request& /*shadow*/, Failure /*failure*/) override { pair.end_shadow(std::nullopt); }
    void on_moved(Request& /*shadow*/) override { pair.end_shadow(std::nullopt); }
    bool has_room_for(Request& shadow, const protocol::Reply& /*start*/, size_t length) override {
      return length <= kLongestValueRead || !is_lookup(shadow.verb);
    }
    void on_slow_path(Request& /*shadow*/, size_t bytes) override {
      pair.count_bytes(bytes);
      pair.charged_ += bytes;
      pair.memory().charge(bytes);
    }
    void on_aside(Request& /*shadow*/) override {}
    bool drops(Request& /*shadow*/) override { return false; }
    [[nodiscard]] bool has_conflict(const Request& /*shadow*/) const override { return true; }
    [[nodiscard]] bool has_writes_on_slow_path() const override { return false; }

    Pair& pair;
  };

  [[nodiscard]] base::MemoryPool& memory() const { return owner_.thread_.memory; }
  [[nodiscard]] net::Duration wait() const { return owner_.thread_.loop.now() - shadow_->arrived; }
  [[nodiscard]] std::optional<Answer> answer_in(const protocol::Reply& reply) const {
    return reply.code == protocol::Code::error ? std::nullopt : std::optional(Answer{!reply.is_miss(), wait()});
  }
  void count_bytes(size_t bytes) {
    bytes_ += bytes;
    owner_.bytes_ += bytes;
  }

  void see_reply(const Request& /*request*/, const protocol::Reply& reply) override { main_ = answer_in(reply); }
  void end_shadow(std::optional<Answer> answer) {
    mirrored_ = answer;
    if (!answer) counters_->add(Name::errors);
    end();
  }
  void end() override {
    if (++ended_ < 2) return;
    if (main_ && mirrored_) {
      counters_->add(Name::pairs);
      counters_->add(Name::microseconds, stats::microseconds_in(mirrored_->wait));
      counters_->add(Name::main_microseconds, stats::microseconds_in(main_->wait));
    }
    if (main_ && mirrored_ && is_lookup(shadow_->verb)) {
      counters_->add(mirrored_->is_hit ? Name::hits : Name::misses);
      counters_->add(main_->is_hit ? Name::main_hits : Name::main_misses);
    }
    free();
  }

  Shadows& owner_;
  std::shared_ptr<Counters> counters_;
  Side side_{*this};
  Request::Ptr shadow_;
  std::optional<Answer> main_;
  std::optional<Answer> mirrored_;
  size_t bytes_ = 0;
  size_t charged_ = 0;  // to the memory pool, for the slow path
  int ended_ = 0;
};

// Shadows take a sixteenth of the memory at most, and none once clients begin to be slowed down.
Caller& Shadows::cast(const Request& request, Caller& caller, Handler& mirror,
                      const std::shared_ptr<Counters>& counters) {
  const size_t limit = thread_.memory.budget().limit;
  if (bytes_ + request.data.size() > limit / 16 / workers_ || thread_.memory.free() < limit / 2) {
    counters->add(Name::dropped);
    return caller;
  }
  counters->add(Name::requests);
  auto& pair = base::make<Pair>(thread_.memory, *this, request, caller, counters);
  pair.send_shadow(mirror);
  return pair;
}

base::Task<> Shadows::wait_for_all() {
  const uint64_t end = cast_;
  while (!pairs_.is_alone() && static_cast<Pair&>(pairs_.next()).number < end) co_await pair_ended_.wait();
}

void Shadows::abandon() {
  while (!pairs_.is_alone()) static_cast<Pair&>(pairs_.next()).free();
}

void Mirror::configure(Handler& mirror, double share) {
  mirror_ = &mirror;
  chosen_below_ = static_cast<uint64_t>(share * 0x1p32);
}

// The low bits of the hash choose, because the high ones say where on a ring the key is. A flush_all is never passed
// on.
void Mirror::submit(Request& request, Caller& caller) {
  const bool is_chosen = std::rotr(request.hash, 16) < chosen_below_ && !request.key().empty();
  pool_.submit(request, is_chosen ? shadows_.cast(request, caller, *mirror_, counters_) : caller);
}

}  // namespace ketamux::filters
