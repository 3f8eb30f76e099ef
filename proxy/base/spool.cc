#include "proxy/base/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace ketamux::base {
namespace {

constexpr size_t kSpoolBytes = size_t{64} << 10;
using Length = uint16_t;

std::string temporary_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

std::string file_trouble() {
  const std::string cause = std::strerror(errno);
  return fmt::format("its keys cannot be noted in {}: {}; set TMPDIR", temporary_folder(), cause);
}

}  // namespace

void Spool::add(std::string_view record) {
  const auto length = static_cast<Length>(record.size());
  buffer_.append(reinterpret_cast<const char*>(&length), sizeof length).append(record);
  ++added_;
  if (buffer_.size() >= kSpoolBytes) spill();
}

void Spool::spill() {
  if (!file_ && error_.empty()) {
    std::string path = temporary_folder() + "/ketamux-XXXXXX";
    const int descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor >= 0 && unlink(path.c_str()) == 0) file_.reset(fdopen(descriptor, "w+"));
  }
  if (error_.empty() && (!file_ || std::fwrite(buffer_.data(), 1, buffer_.size(), file_.get()) != buffer_.size()))
    error_ = file_trouble();
  buffer_.clear();
}

void Spool::refill() {
  buffer_.erase(0, std::exchange(read_at_, 0));
  const size_t kept = buffer_.size();
  buffer_.resize(kept + 2 * kSpoolBytes);
  buffer_.resize(kept + std::fread(&buffer_[kept], 1, 2 * kSpoolBytes, file_.get()));
  if (std::ferror(file_.get()) != 0) error_ = file_trouble();
}

std::optional<std::string_view> Spool::next() {
  if (file_ && taken_ == 0) {
    spill();
    if (std::fseek(file_.get(), 0, SEEK_SET) != 0) error_ = file_trouble();
  }
  if (file_ && buffer_.size() - read_at_ <= kSpoolBytes && std::feof(file_.get()) == 0) refill();
  if (is_used_up()) return std::nullopt;
  Length length = 0;
  std::memcpy(&length, &buffer_[read_at_], sizeof length);
  ++taken_;
  read_at_ += sizeof length + length;
  return std::string_view(buffer_).substr(read_at_ - length, length);
}

}  // namespace ketamux::base
