// The small file that tells the next process how far the state file can be believed.
//
// The state file is written in the background, so after a crash it may be a view behind, and it has no journals. The
// crash record has the serial of the state that is current, and the servers whose journals are not empty. It is written
// in place before a view is used or a write confirmed, but never synced meanwhile: the kernel keeps it through the
// crash of a process, and after that of the machine it is not believed.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proxy/net/descriptor.h"
#include "proxy/pool/view/view.h"

namespace ketamux::state {

class CrashRecord {
 public:
  struct Contents {
    uint64_t serial;
    bool has_stopped;  // cleanly, so the state has the journals
    std::vector<pool::ServerId> marked;
  };

  // Nothing if it is missing, damaged, or from before a crash of the machine.
  static std::optional<Contents> read(const std::string& path);

  // Begins it anew, and waits for the disk. Throws std::system_error.
  CrashRecord(std::string path, uint64_t serial);

  // Any thread may call these. If a write fails, the file is removed.
  void set_serial(uint64_t serial);
  void mark(pool::ServerId server, bool is_marked);
  // Waits for the disk.
  void set_stopped(uint64_t serial);
  // It is not to be believed, and is written no more.
  void discard();

 private:
  void write_at(size_t offset, const void* bytes, size_t size);

  std::string path_;
  std::mutex mutex_;
  net::Descriptor file_;
  std::vector<pool::ServerId> slots_;  // as in the file
};

}  // namespace ketamux::state
