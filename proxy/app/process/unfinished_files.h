// Tells which files a program has begun to write in place and has not closed. Nothing in their text need show that.
#pragma once

#include <sys/inotify.h>

#include <filesystem>
#include <optional>

#include "conf/files.h"
#include "proxy/net/descriptor.h"

namespace ketamux::process {

// Its calls may wait for the disk.
class UnfinishedFiles {
 public:
  // It knows only of the writes since a file was first asked about.
  std::optional<std::string> first_among(const conf::Stamps& files) {
    take_events();
    std::optional<std::string> first;
    for (const auto& [path, stamp] : files) {
      std::error_code missing;
      const std::filesystem::path target = std::filesystem::weakly_canonical(path, missing);
      // The folder tells of a file that is made anew, and the file itself of one that is mounted from elsewhere.
      const Name in_folder{watch(target.parent_path()), target.filename()};
      const Name by_itself{watch(target), ""};
      if (!first && (written_.contains(in_folder) || written_.contains(by_itself))) first = path;
    }
    return first;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Name = std::pair<int, std::string>;  // a watch, and the file's name if that is of a folder

  // Some programs keep a file open for good, and a change of its time alone looks like a write.
  static constexpr std::chrono::seconds kLongestPause{60};

  [[nodiscard]] int watch(const std::filesystem::path& path) const {
    return inotify_add_watch(inotify_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE | IN_MOVE);
  }

  void take_events() {
    alignas(inotify_event) std::array<char, 4096> bytes;
    for (ssize_t size = 0; (size = read(inotify_.get(), bytes.data(), bytes.size())) > 0;) {
      for (const char* at = bytes.data(); at < bytes.data() + size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(at);
        const Name name{event.wd, event.len != 0 ? at + sizeof event : ""};
        written_.erase(name);
        if ((event.mask & IN_MODIFY) != 0) written_[name] = Clock::now();
        at += sizeof event + event.len;
      }
    }
    std::erase_if(written_, [](const auto& entry) { return Clock::now() - entry.second > kLongestPause; });
  }

  net::Descriptor inotify_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  std::map<Name, Clock::time_point> written_;  // when it last was
};

}  // namespace ketamux::process
