#include "conf/import/import.h"

#include <algorithm>

#include "conf/import/json.h"
#include "conf/import/mcrouter.h"
#include "conf/import/twemproxy.h"
#include "conf/raw_text.h"

namespace ketamux::conf {
namespace {

// By the text alone, so that broken JSON gets a message about JSON.
bool may_be_mcrouters(const std::string& text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string::npos || (text[start] != '{' && text[start] != '/')) return false;
  const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
  return has("\"pools\"") || has("\"route\"") || has("\"routes\"") || has("\"macros\"");
}

bool a_pool_has(const Node& root, std::string_view key) {
  const Node* const pools = member(root, "pools");
  return pools != nullptr &&
         std::ranges::any_of(pools->entries, [&](const Entry& pool) { return member(*pool.value, key) != nullptr; });
}

// Our own config may be JSON too, and has `pools` and `routes` as well.
bool is_our_own(const Node& root) { return member(root, "backends") != nullptr || a_pool_has(root, "backends"); }

}  // namespace

Imported import_text(const std::string& bytes) {
  const std::string text = to_utf8(bytes);
  if (!may_be_mcrouters(text)) return import_twemproxy(parse_document(text, KeyRule::as_written));
  const NodePtr root = parse_json(text);
  if (is_our_own(*root)) throw Mistake(root->place, "this is a ketamux config already");
  return mcrouter::convert(*root);
}

void refuse_mcrouter_file(const std::string& bytes) {
  NodePtr root;
  try {
    const std::string text = to_utf8(bytes);
    if (!may_be_mcrouters(text)) return;
    root = parse_json(text);
  } catch (const Mistake&) {
    return;
  }
  if (!is_our_own(*root) &&
      (a_pool_has(*root, "servers") || member(*root, "route") != nullptr || member(*root, "macros") != nullptr))
    throw Mistake(root->place, "this looks like an mcrouter file; 'ketamux import' converts it");
}

}  // namespace ketamux::conf
