// The reply to `lru_crawler metadump` or `mgdump`: the listener's keys, as fast as the client reads them.
#pragma once

#include "proxy/frontend/pipeline.h"

namespace ketamux::frontend {

class DumpReply {
 public:
  // The pipeline must be empty, and stay so until this has ended.
  DumpReply(Context& context, Pipeline& pipeline, const protocol::Command& command);

  // The client may have read some.
  void resume() { has_room_.pulse(); }
  [[nodiscard]] bool has_ended() const { return task_.empty(); }
  // Tools read until the last line, so after an error the connection has to end too.
  [[nodiscard]] bool has_failed() const { return has_failed_; }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  base::Task<> run(std::set<uint64_t> classes, bool is_mgdump);
  void send(std::string_view bytes);

  Context& context_;
  Pipeline& pipeline_;
  base::Signal has_room_;
  bool has_failed_ = false;
  base::TaskGroup task_;
};

}  // namespace ketamux::frontend
