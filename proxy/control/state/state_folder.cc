#include "proxy/control/state/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <fstream>

#include "proxy/control/state/saved_state_documents.h"

namespace ketamux::state {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStateFile = "state";
constexpr std::string_view kAllAbsent = "backends that had missed writes count as empty";
constexpr std::string_view kNotSaved = "after a restart, backends that have missed writes will count as empty";
constexpr std::chrono::seconds kRetry(2);

// Gives the error, or an empty text.
std::string replace_file(const fs::path& folder, std::string_view bytes) {
  const fs::path draft = folder / "state.new";
  const net::Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  for (ssize_t written = 0; file && !bytes.empty() && written >= 0; bytes.remove_prefix(std::max<ssize_t>(written, 0)))
    written = write(file.get(), bytes.data(), bytes.size());
  const bool is_replaced =
      file && bytes.empty() && fsync(file.get()) == 0 && rename(draft.c_str(), (folder / kStateFile).c_str()) == 0;
  if (is_replaced && fsync(net::Descriptor(open(folder.c_str(), O_DIRECTORY | O_CLOEXEC)).get()) == 0) return "";
  std::string error = std::generic_category().message(errno);
  unlink(draft.c_str());
  return error;
}

// Addresses may change, but hardly all of the proxy's own and all of its backends at once.
bool is_of_this_proxy(const control::SavedState& state, const conf::Config& config) {
  control::ConfigHistory now;
  now.add(config);
  control::ConfigHistory then;
  then.add(*state.view.config);
  return state.admin == config.admin.text() ||
         std::ranges::any_of(now.listeners,
                             [&](const auto& entry) { return state.history.listeners.contains(entry.first); }) ||
         std::ranges::any_of(now.backends, [&](const std::string& address) { return then.backends.contains(address); });
}

}  // namespace

StateFolder::StateFolder(net::Loop& loop, control::Events& events, fs::path folder)
    : loop_(loop),
      events_(events),
      folder_(std::move(folder)),
      retry_(loop.make_timer([this] { save_in_background(); })),
      writer_(loop) {}

void StateFolder::warn(const std::string& trouble, std::string_view consequence) {
  events_.add(log::Level::warning, fmt::format("state_dir {}: {}; {}", folder_.string(), trouble, consequence),
              {.cause = trouble});
}

bool StateFolder::lock() {
  if (lock_) return true;
  std::error_code ignored;  // open() tells the same
  fs::create_directories(folder_, ignored);
  net::Descriptor opened(::open(folder_.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (opened && flock(opened.get(), LOCK_EX | LOCK_NB) == 0) {
    lock_ = std::move(opened);
  } else if (!std::exchange(has_failed_to_lock_, true)) {
    warn(errno == EWOULDBLOCK ? "another ketamux uses it" : "cannot open it: " + std::generic_category().message(errno),
         "this one keeps no state");
  }
  return static_cast<bool>(lock_);
}

control::Inheritance StateFolder::open(const conf::Config& config) {
  std::error_code unknown;
  if (!lock() || !fs::exists(folder_ / kStateFile, unknown)) return {};
  try {
    control::SavedState found = read();
    if (!is_of_this_proxy(found, config))
      throw Unreadable("it is that of another proxy, with other addresses and backends");
    if (!found.fleet.empty() && (!config.fleet || config.fleet->name != found.fleet))
      throw Unreadable("it is that of a member of the fleet " + found.fleet);
    // A process since may have been unable to replace it.
    if (access(folder_.c_str(), W_OK) != 0) throw Unreadable("it cannot be replaced, and so may be out of date");
    if (found.journals.empty()) warn("the last process did not stop cleanly", kAllAbsent);
    return {.state = std::move(found)};
  } catch (const Unreadable& reason) {
    fs::rename(folder_ / kStateFile, folder_ / "state.unused", unknown);
    warn(fmt::format("the file '{}' is not used, since {}", kStateFile, reason.what()), kAllAbsent);
    return {.is_damaged = true};
  }
}

control::SavedState StateFolder::read() {
  std::error_code unknown;
  if (!fs::is_regular_file(folder_ / kStateFile, unknown)) throw Unreadable("it is missing");
  std::ifstream file(folder_ / kStateFile, std::ios::binary | std::ios::ate);
  std::string bytes(std::max<std::streamoff>(file.tellg(), 0), '\0');
  file.seekg(0).read(bytes.data(), std::ssize(bytes));
  return read_state(bytes, loop_.calendar_offset());
}

void StateFolder::keep_up_with(control::Pools& pools, control::ViewSource& view_source) {
  if (has_failed_to_lock_ || !lock()) return;
  pools_ = &pools;
  view_source_ = &view_source;
  pools.on_publishing([this] { save_in_background(); });
  save_in_background();
}

void StateFolder::save_in_background() {
  is_behind_ = true;
  if (pools_ == nullptr || std::exchange(is_saving_, true)) return;
  is_behind_ = false;
  const auto error = std::make_shared<std::string>();
  const auto save = [error, folder = folder_, state = view_source_->state(), offset = loop_.calendar_offset()] {
    *error = replace_file(folder, write_state(state, offset));
  };
  writer_->run(save, [this, error] {
    is_saving_ = false;
    if (std::exchange(last_error_, *error) != *error && !error->empty())
      warn("cannot save the state: " + *error, kNotSaved);
    if (is_behind_) return save_in_background();
    if (!error->empty()) retry_->start(kRetry);
  });
}

void StateFolder::close() {
  control::Pools* const pools = pools_;
  leave_to_successor();
  if (pools == nullptr) return;
  const std::string error =
      replace_file(folder_, write_state(whole_state(*pools, *view_source_), loop_.calendar_offset()));
  if (!error.empty()) warn("cannot save the state: " + error, "the next start is as after a crash");
}

void StateFolder::leave_to_successor() {
  writer_.reset();
  if (pools_ != nullptr) pools_->on_publishing(nullptr);
  pools_ = nullptr;
}

}  // namespace ketamux::state
