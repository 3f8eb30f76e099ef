#include "proxy/control/state/crash_record.h"

#include <fcntl.h>

#include <algorithm>
#include <fstream>
#include <system_error>

#include "proxy/control/state/format.h"

namespace ketamux::state {
namespace {

using pool::ServerId;

// The file is this, and then a ServerId for each slot.
struct Head {
  uint64_t format = kFormat;
  uint64_t serial = 0;
  uint64_t stopped_at_serial = 0;
  std::array<char, 40> boot{};
};

Head head_for_this_boot() {
  Head head;
  std::ifstream("/proc/sys/kernel/random/boot_id").read(head.boot.data(), head.boot.size());
  return head;
}

}  // namespace

std::optional<CrashRecord::Contents> CrashRecord::read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Head head;
  if (!file.read(reinterpret_cast<char*>(&head), sizeof head) || head.format != kFormat) return std::nullopt;
  Contents contents{head.serial, head.stopped_at_serial == head.serial};
  if (!contents.has_stopped && (head.boot[0] == 0 || head.boot != head_for_this_boot().boot)) return std::nullopt;
  for (ServerId server{}; file.read(reinterpret_cast<char*>(&server), sizeof server);) {
    if (server != ServerId::none) contents.marked.push_back(server);
  }
  return contents;
}

CrashRecord::CrashRecord(std::string path, uint64_t serial)
    : path_(std::move(path)), file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) {
  Head head = head_for_this_boot();
  head.serial = serial;
  if (!file_ || write(file_.get(), &head, sizeof head) != sizeof head || fdatasync(file_.get()) != 0)
    throw std::system_error(errno, std::generic_category());
}

void CrashRecord::set_serial(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  write_at(offsetof(Head, serial), &serial, sizeof serial);
}

void CrashRecord::mark(ServerId server, bool is_marked) {
  const std::lock_guard lock(mutex_);
  const size_t slot = std::ranges::find(slots_, is_marked ? ServerId::none : server) - slots_.begin();
  if (slot == slots_.size()) slots_.emplace_back();
  slots_[slot] = is_marked ? server : ServerId::none;
  write_at(sizeof(Head) + slot * sizeof server, &slots_[slot], sizeof server);
}

void CrashRecord::set_stopped(uint64_t serial) {
  const std::lock_guard lock(mutex_);
  write_at(offsetof(Head, stopped_at_serial), &serial, sizeof serial);
  if (file_) fdatasync(file_.get());
}

void CrashRecord::discard() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(file_, net::Descriptor())) unlink(path_.c_str());
}

void CrashRecord::write_at(size_t offset, const void* bytes, size_t size) {
  if (!file_ || pwrite(file_.get(), bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size)) return;
  file_ = net::Descriptor();
  unlink(path_.c_str());
}

}  // namespace ketamux::state
