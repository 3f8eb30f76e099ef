// A named node of the document, read as the type that it should have. A mistake names the setting and its place.
#pragma once

#include <functional>
#include <string_view>

#include "conf/document.h"

namespace ketamux::conf {

class Setting {
 public:
  struct Field {
    std::string_view key;
    std::function<void(const Setting&)> read;
  };

  Setting(std::string name, NodePtr node, Place place)
      : name_(std::move(name)), node_(std::move(node)), place_(place) {}

  [[nodiscard]] bool is(Node::Kind kind) const { return node_->kind == kind; }
  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] const std::string& text() const;
  // A single value counts as a list of one.
  [[nodiscard]] std::vector<Setting> items() const;
  // Calls the field of each key that is present, and refuses any other key.
  void read(const std::vector<Field>& fields) const;
  // For a map whose keys the user chooses: each as it is spelt, with its value.
  [[nodiscard]] std::vector<std::pair<Setting, Setting>> entries() const;

  // Applies one of the parsers of values.h.
  template <typename Parser, typename... Arguments>
  auto as(Parser parser, const Arguments&... arguments) const {
    try {
      return parser(text(), arguments...);
    } catch (const std::invalid_argument& error) {
      refuse(error.what());
    }
  }

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  [[nodiscard]] Setting child(const Entry& entry) const;

  std::string name_;
  NodePtr node_;
  Place place_;
};

}  // namespace ketamux::conf
