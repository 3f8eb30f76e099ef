// What a server's monitor needs of the one who keeps its pool's notice: see control/notices/notice_keeper.h.
#pragma once

#include "proxy/net/loop.h"
#include "proxy/notices/news.h"

namespace ketamux::control {

class Monitor;

class Poster {
 public:
  virtual ~Poster() = default;

  virtual void attach(Monitor& monitor) = 0;
  virtual void detach(Monitor& monitor) = 0;
  // Something about one of its servers or boards has changed.
  virtual void poke() = 0;
  virtual void on_new_floors() = 0;
  // All that the server holds is to count as absent, from the next view on.
  virtual void declare_loss(notices::Identity server) = 0;

  virtual notices::News& news() = 0;
  [[nodiscard]] virtual notices::Id owner() const = 0;
  [[nodiscard]] virtual bool has_peers() const = 0;
  [[nodiscard]] virtual bool owes(notices::Identity server) const = 0;
  // The keys of the past entries for which the server's floor may be read now.
  virtual notices::Ids may_lay_floors(const Monitor& monitor) = 0;
  // Until the next visit of a board.
  [[nodiscard]] virtual net::Duration pause(bool is_answering) const = 0;
};

}  // namespace ketamux::control
