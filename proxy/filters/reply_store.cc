#include "proxy/filters/reply_store.h"

namespace ketamux::filters {
namespace {

constexpr size_t kBytesPerSlot = 128;
constexpr size_t kMostSlots = size_t{1} << 15;

}  // namespace

ReplyStore::ReplyStore(base::MemoryPool& memory, stats::Counters<stats::Proxy>& counters, size_t most_bytes)
    : memory_(memory), counters_(counters), most_bytes_(most_bytes), slots_(memory) {}

ReplyStore::~ReplyStore() { drop_expired(net::Time::max()); }

bool ReplyStore::add(const Request& read, const protocol::Reply& reply, uint64_t writes, net::Time expires) {
  const size_t footprint =
      base::MemoryPool::size_for(sizeof(Entry) + read.key().size() + read.line().size() + reply.bytes().size());
  if (footprint > most_bytes_ / 8) return false;
  if (slots_.empty()) {
    slots_.resize(std::min(std::bit_floor(most_bytes_ / kBytesPerSlot), kMostSlots));
    count(std::ssize(slots_) * static_cast<ptrdiff_t>(sizeof(void*)));
  }
  const size_t slot = slot_of(read);
  if (slots_[slot] != nullptr) drop(*slots_[slot]);
  while (bytes_ + footprint > most_bytes_) drop(static_cast<Entry&>(by_age_.next()));

  void* const piece = memory_.take(footprint);
  char* at = static_cast<char*>(piece) + sizeof(Entry);
  const auto copy = [&at](std::string_view text) {
    return std::string_view(std::exchange(at, base::copy_short(at, text)), text.size());
  };
  auto* const entry = new (piece) Entry{{},
                                        copy(read.key()),
                                        copy(read.line()),
                                        reply.moved_to(copy(reply.bytes())),
                                        read.floor,
                                        read.cas_offset,
                                        writes,
                                        expires,
                                        slot,
                                        footprint};
  (slots_[slot] = entry)->append_to(by_age_);
  count(static_cast<ptrdiff_t>(footprint));
  return true;
}

void ReplyStore::drop_expired(net::Time now) {
  while (!empty() && static_cast<Entry&>(by_age_.next()).expires <= now) drop(static_cast<Entry&>(by_age_.next()));
  if (!empty()) return;
  slots_ = base::PooledVector<Entry*>(memory_);
  count(-static_cast<ptrdiff_t>(bytes_));
}

void ReplyStore::drop(Entry& entry) {
  const size_t footprint = entry.footprint;
  slots_[entry.slot] = nullptr;
  entry.~Entry();
  memory_.give_back(&entry, footprint);
  count(-static_cast<ptrdiff_t>(footprint));
}

void ReplyStore::count(ptrdiff_t bytes) {
  bytes_ += bytes;
  counters_.add(stats::Proxy::near_bytes, bytes);
}

}  // namespace ketamux::filters
