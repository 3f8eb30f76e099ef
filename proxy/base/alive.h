// The one way for a callback to know that its object still exists.
#pragma once

#include <memory>
#include <utility>

namespace ketamux::base {

// Make it a member of the object.
class Alive {
 public:
  Alive() = default;
  Alive(const Alive&) = delete;
  Alive& operator=(const Alive&) = delete;

  // Wraps `callback` so that it does nothing once this is destroyed. Any thread may carry the result, but only the
  // object's own may call it.
  template <typename Callback>
  [[nodiscard]] auto guard(Callback callback) const {
    return [token = std::weak_ptr(token_), callback = std::move(callback)](auto&&... arguments) {
      if (!token.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace ketamux::base
