// The commands that model clients send, and how each may be answered.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ketamux::simulation {

// mg_c asks for the token, and mg_t gives a lifetime.
// clang-format off
enum class Verb : uint8_t {
  get, gets, gat, gats, mg, mg_c, mg_t, set, ms, add, replace, append, cas, incr, ma, touch, del, md, flush_all, mn
};
// clang-format on

enum class Effect : uint8_t { none, reads, touches, stores, adds, replaces, swaps, appends, increments, removes };

constexpr bool changes_value(Effect effect) { return effect >= Effect::stores; }
constexpr bool makes_item(Effect effect) { return effect >= Effect::stores && effect <= Effect::swaps; }
constexpr bool has_body(Effect effect) { return makes_item(effect) || effect == Effect::appends; }
// When it fails, it removes nothing.
constexpr bool fails_harmlessly(Effect effect) {
  return effect <= Effect::touches || effect == Effect::adds || effect == Effect::increments;
}

struct VerbRules {
  std::string_view name;
  Effect effect;
  std::string_view done;  // none for a retrieval, or an incr, which is answered by a number
  std::string_view absent;
  std::string_view present;
  bool gives_token = false;

  [[nodiscard]] constexpr std::string_view command() const { return name.substr(0, name.find(' ')); }
  [[nodiscard]] constexpr bool is_meta() const { return name[0] == 'm'; }
  [[nodiscard]] constexpr bool is_retrieval() const { return name[0] == 'g'; }
};

inline const VerbRules& rules_of(Verb verb) {
  using enum Effect;
  static constexpr auto kRules = std::to_array<VerbRules>({
      {"get", reads, "", "END"},
      {"gets", reads, "", "END", "", true},
      {"gat", touches, "", "END"},
      {"gats", touches, "", "END", "", true},
      {"mg", reads, "VA", "EN"},
      {"mg c", reads, "VA", "EN", "", true},
      {"mg T", touches, "VA", "EN"},
      {"set", stores, "STORED"},
      {"ms", stores, "HD"},
      {"add", adds, "STORED", "", "NOT_STORED"},
      {"replace", replaces, "STORED", "NOT_STORED"},
      {"append", appends, "STORED", "NOT_STORED"},
      {"cas", swaps, "STORED", "NOT_FOUND", "EXISTS"},
      {"incr", increments, "", "NOT_FOUND"},
      {"ma", increments, "VA", "NF"},
      {"touch", touches, "TOUCHED", "NOT_FOUND"},
      {"delete", removes, "DELETED", "NOT_FOUND"},
      {"md", removes, "HD", "NF"},
      {"flush_all", removes, "OK"},
      {"mn", none, "MN"},
  });
  return kRules[static_cast<size_t>(verb)];
}

constexpr bool returns_value(Verb verb) { return verb <= Verb::mg_t; }

}  // namespace ketamux::simulation
