// The commands that model clients send, and how each may be answered.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ketamux::simulation {

// clang-format off
enum class Verb : uint8_t {
  get, gets, gat, mg, set, ms, add, replace, append, cas, incr, ma, touch, del, md, flush_all, mn
};
// clang-format on

struct VerbRules {
  enum class Effect : uint8_t { none, reads, stores, removes, conditional };

  std::string_view name;
  Effect effect;
  std::string_view success;  // none for an incr, which is answered by a number
  std::string_view absent;   // which may be its success too
  std::string_view present;

  [[nodiscard]] constexpr bool is_meta() const { return name[0] == 'm'; }
  [[nodiscard]] constexpr bool is_retrieval() const { return name[0] == 'g'; }
};

inline const VerbRules& rules_of(Verb verb) {
  using enum VerbRules::Effect;
  static constexpr auto kRules = std::to_array<VerbRules>({
      {"get", reads, "END", "END"},
      {"gets", reads, "END", "END"},
      {"gat", reads, "END", "END"},
      {"mg", reads, "VA", "EN"},
      {"set", stores, "STORED"},
      {"ms", stores, "HD"},
      {"add", conditional, "STORED", "STORED", "NOT_STORED"},
      {"replace", conditional, "STORED", "NOT_STORED"},
      {"append", conditional, "STORED", "NOT_STORED"},
      {"cas", conditional, "STORED", "NOT_FOUND", "EXISTS"},
      {"incr", conditional, "", "NOT_FOUND"},
      {"ma", conditional, "VA", "NF"},
      {"touch", conditional, "TOUCHED", "NOT_FOUND"},
      {"delete", removes, "DELETED", "NOT_FOUND"},
      {"md", removes, "HD", "NF"},
      {"flush_all", removes, "OK"},
      {"mn", none, "MN"},
  });
  return kRules[static_cast<size_t>(verb)];
}

}  // namespace ketamux::simulation
